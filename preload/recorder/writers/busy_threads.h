/* Finds the threads that take the job's page faults, from the kernel's counts in /proc. */
#pragma once

#include "recorder/ingest/processes.h"

struct busy_thread {
    const struct process *process;
    pid_t thread;
    uint64_t pages; /* its share of what its process has touched since it was last found */
};

struct busy_threads {
    struct table processes, threads; /* what their counts were */
    uint64_t searches;
    VECTOR(struct busy_thread) found;
};

struct busy_threads busy_threads_new(void);

/* Refills `found`, the busiest first. */
void busy_threads_find(struct busy_threads *busy, const struct processes *processes);

void busy_threads_free(struct busy_threads *busy);
