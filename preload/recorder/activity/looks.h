/* A look records what the job's processes are doing: what their Python or R threads run, and how far they have read. */
#pragma once

#include "recorder/activity/executing.h"

enum look_scope {
    LOOK_NONE,
    LOOK_AT_GROWING, /* and at their ancestors, as the parent that waits for its workers has the user's line */
    LOOK_AT_ALL,
};

struct looks {
    struct processes *processes;
    struct table watched; /* by the process's id */
    uint64_t count;
    struct executing executing;
};

void looks_start(struct looks *looks, struct processes *processes);

/* Takes in MESSAGE_PYTHON. The descriptor may be -1, and stays the caller's. */
void looks_add_python(struct looks *looks, pid_t pid, const struct python_offer *offer, int memory_fd);

/* NULL unless the process runs a Python that can be read. */
struct interpreter *looks_interpreter(const struct looks *looks, const struct process *process);

/* Takes a bounded time. A process that there was no time for comes first in the next look. */
void looks_take(struct looks *looks, enum look_scope scope);
