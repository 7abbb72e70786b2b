/* Lists the threads of a CPython that is running, and reads their stacks. Nothing here trusts what it reads.
 *
 * A running thread changes its frames faster than they can be read, and a frame that has returned still looks whole.
 * So its chain of calls is traced several times, before and after the frames are described. What counts is the outer
 * part on which all traces agree: the same frames, each at the same instruction but for the last.
 */
#pragma once

#include "interpreters/cpython_walk.h"
#include "memtrace/ring.h"
#include "memtrace/session.h"
#include "recorder/activity/python_calls.h"

enum {
    MOST_PYTHON_THREADS = 256, /* the oldest: one for each core of a large node */
    DEEPEST_CHAIN = 2048,      /* Python's own limit of 1,000 calls, each with a frame that stands for C */
};

/* What is known of one process's interpreter. */
struct python_process {
    struct python_offer offer;
    uintptr_t first_thread; /* where the list starts; 0 until it has been found */
    size_t id_offset;       /* of the kernel's id in the C library's record of a thread; 0 if that is not known */
    struct table kinds;
};

struct python_thread {
    uintptr_t state;
    uint64_t id; /* the kernel's, in the process's pid namespace; 0 if `id_offset` is not known */
};

/* The innermost call first. */
struct chain {
    size_t count;
    struct link {
        uintptr_t frame, code;
        int position;
    } links[DEEPEST_CHAIN];
};

/* The outermost frame first. */
struct python_stack {
    size_t count;
    struct interpreted_frame frames[MAX_STACK_FRAMES];
    struct call_mark marks[MAX_STACK_FRAMES];
};

/* Serves one process after another. Its owner sets `python.read`, `python.context` and `refresh`. */
struct python_reader {
    void (*refresh)(void *context); /* makes later reads see the present */
    struct python_process *process;
    size_t thread_count;
    struct python_thread threads[MOST_PYTHON_THREADS]; /* the oldest first */
    struct python_stack stack;
    struct cpython python;
    struct chain first, later;
};

/* Turns to this process, and fills in `threads`. `salt` differs between processes. */
void python_list_threads(struct python_reader *reader, struct python_process *process, uint64_t salt);

/* Fills in `stack`. False if the thread runs no Python code, or could not be read. */
bool python_read_stack(struct python_reader *reader, const struct python_thread *thread, bool is_running);

/* Writes the function's name and file as two strings. False if its code has gone since the stack was read. */
bool python_spell(struct python_reader *reader, const struct interpreted_frame *frame, char *buffer, size_t size);
