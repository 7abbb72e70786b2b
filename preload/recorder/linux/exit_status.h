/* How a process ended that is not the caller's child, and how long one has run. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* As wait gives it. It can be had until the parent has waited, and from Linux 6.15 afterwards too, through a pidfd that
 * was open before. `pid_fd` may be -1. */
bool exit_status_of(pid_t pid, int pid_fd, int *status);

/* At least 1. */
uint64_t read_process_age_us(pid_t pid);
