/* What the kernel says of one thread of a process. None of it needs the right to trace the process. */
#pragma once

#include <sys/types.h>

#include "memtrace/records.h"

/* A figure that changes whenever the thread gets a CPU; 0 if the kernel does not count. */
uint64_t thread_turns(pid_t pid, pid_t thread);

/* False if there is no such thread. `sleeps_in_select`: the program may use select() just to let time pass. */
bool thread_read_state(pid_t pid, pid_t thread, bool sleeps_in_select, enum thread_activity *state);

/* The thread that has this id in the process's own pid namespace, or 0. */
pid_t thread_with_inner_id(pid_t pid, uint64_t inner_id);
