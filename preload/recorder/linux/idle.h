/* Tells that a process has not run, at a tenth of the cost of reading a file of /proc. What was last read of it then
 * still holds. */
#pragma once

#include "recorder/linux/procfs.h"

enum idle_reading { IDLE_STAT, IDLE_MEMORY, IDLE_FILES, IDLE_READINGS };

/* All zeroes is a new one. */
struct idle {
    uint64_t cpu_ns, since_ns; /* the process's CPU time, and when that was first seen */
    uint64_t read_ns[IDLE_READINGS];
    struct process_stat stat;
};

/* Whether the last reading of this kind still holds. If not, the caller is taken to make another. */
bool idle_still_holds(struct idle *idle, pid_t pid, enum idle_reading reading);

/* read_process_stat, or what that gave last time. */
bool idle_read_stat(struct idle *idle, pid_t pid, struct process_stat *stat);
