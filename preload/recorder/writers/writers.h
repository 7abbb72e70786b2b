/* Who writes the job's pages: the kernel samples page faults, and the recorder unwinds them.
 *
 * Only the few threads that fault most are followed, so locked memory and descriptors are bounded on any node. They are
 * followed while use sets new peaks, and while it moves near the limit. Samples are unwound only at new peaks, and at a
 * sudden end; the others are overwritten unread, so a steady job's trace does not grow.
 */
#pragma once

#include "recorder/writers/busy_threads.h"
#include "recorder/writers/unwinder.h"

enum { FOLLOWED_THREADS = 8 }; /* 1 MiB of rings. The threads of one parallel loop stand for each other */

/* How the job's memory stands, against the limit that is nearest. */
struct writers_cue {
    uint64_t peak_bytes, limit_bytes;
    uint64_t rising_us; /* the last new peak */
    bool is_moving;
};

struct followed_process {
    uint32_t id, threads; /* the slot is free without threads */
    struct code_map map;
};

struct followed_thread {
    struct followed_process *process; /* NULL: the slot is free */
    pid_t id;
    uint64_t pages; /* as last found */
    struct fault_ring ring;
};

enum writers_state { WRITERS_UNTRIED, WRITERS_PREPARING, WRITERS_READY, WRITERS_FAILED };

struct writers {
    struct processes *processes;

    /* While the state is WRITERS_PREPARING, these belong to the thread that prepares. */
    _Atomic enum writers_state state;
    struct unwinder *unwinder;
    const char *failure;
    bool sees_kernel;

    struct busy_threads busy;
    struct followed_process followed[FOLLOWED_THREADS];
    struct followed_thread threads[FOLLOWED_THREADS];
    uint64_t wanted_us, searched_us;
    uint64_t earned_us, earned_peak_bytes;
    int64_t search_credit_ns, unwind_credit_ns;
    bool has_followed, has_note;
    struct table unwritten; /* of struct writer_record */
    struct fault_stack stack;
};

/* `writers` must last as long as the process. */
void writers_start(struct writers *writers, struct processes *processes);

/* Call it after each poll, once no process waits for the recorder. */
void writers_run(struct writers *writers, const struct writers_cue *cue);

/* Writes what has been unwound since the last call. */
void writers_write(struct writers *writers);

/* Unwinds what the rings hold and writes it, whatever that costs. Call it before a victim's end is written. */
void writers_write_last(struct writers *writers);
