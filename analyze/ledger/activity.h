/* What one process has been doing: what its threads were running, and how far it has come in its input. */
#pragma once

#include "symbols/stacks.h"

enum { MOST_STRETCHES = 16 }; /* a snapshot comes after fewer looks, unless the job goes round a loop */
enum { TIMED_FRAMES = 96 };   /* of a thread, from the outermost. The user's own are seldom deeper */

struct thread {
    uint64_t pid, id;
    uint64_t time_us;   /* of the last look that read it */
    uint64_t listed_us; /* and of the last that found it there */
    enum thread_activity activity;
    uint64_t stack_id;
    const struct stack *stack;       /* NULL until a ledger is made */
    uint64_t since_us[TIMED_FRAMES]; /* when each frame was first seen in its present call, outermost first */
};

typedef VECTOR(struct thread) thread_list;

/* One pass over a file. */
struct input {
    uint64_t pid;
    const char *path; /* interned */
    uint64_t size_bytes;
    uint64_t first_us, first_read_bytes; /* when the pass was first seen */
    uint64_t last_us, read_bytes;
};

typedef VECTOR(struct input) input_list;

/* The line that answers for what grows without a line of its own. All zeroes is none. */
struct running_line {
    struct line line;
    uint64_t stack_id;
    uint64_t time_us, snapshots; /* of the look, and how many snapshots came before it */
    unsigned claim;              /* among the threads of that look */
};

/* How much the job's use rose while one line was running. */
struct stretch {
    struct running_line running;
    uint64_t risen_bytes;
};

struct activity {
    thread_list threads;
    uint64_t look_us; /* threads that were last listed earlier have ended, or could not be read */
    struct running_line running;
    VECTOR(struct stretch) stretches; /* since the last snapshot, of lines before `running` */
    uint64_t began_bytes, seen_bytes; /* the job's use as that line began, and at the last look */
    input_list inputs;
};

/* Where the job stands at a look. */
struct occasion {
    uint64_t snapshots, snapshot_bytes; /* how many came before it, and the use at the last */
    uint64_t used_bytes;
};

void activity_take_thread(struct activity *activity, struct catalog *catalog, const struct executing_record *record,
                          uint64_t pid, struct occasion occasion);
void activity_take_input(struct activity *activity, const struct input_record *record, uint64_t pid);
void activity_free(struct activity *activity);

/* Since when this frame of the thread's stack has been in its present call. One that is inside a library's loop is
 * in a new round at every look. */
uint64_t thread_since_us(const struct thread *thread, const struct frame *frame);

/* The innermost frame of the thread at the same line of the same file, or NULL. */
const struct frame *thread_frame_at(const struct thread *thread, const struct frame *line);

/* "running", "waiting" or "sleeping"; NULL if it is not known. */
const char *thread_activity_name(enum thread_activity activity);
