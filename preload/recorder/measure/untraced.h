/* Processes that never say hello: static or privileged programs of the job, and outsiders in its cgroup. */
#pragma once

#include "recorder/ingest/processes.h"

/* Adds those that are new. Outsiders are wanted only where a cgroup's charge is to be explained. */
void untraced_discover(bool with_outsiders);

/* The memory of memtrace's own processes, as of the last discovery. */
uint64_t untraced_memtrace_bytes(void);

/* Counts this process, and the children that share its program, as memtrace's own. */
void untraced_exempt(pid_t pid);

/* Fills in process->measured with one holding for the whole process. False if it has gone. */
bool untraced_measure(struct process *process);

/* Notes why a process of the job is not traced, once that is certain. */
void untraced_write_note(struct process *process);
