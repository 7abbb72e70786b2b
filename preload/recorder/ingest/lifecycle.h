/* Processes come and go. The rings that bear on either are read first, so that the trace has everything in order. */
#pragma once

#include "memtrace/session.h"
#include "recorder/ingest/processes.h"

/* Adds a process that has said hello. `ring_fd` may be -1, and stays the caller's. */
struct process *process_add_traced(struct processes *processes, pid_t pid, const struct hello *hello, size_t size,
                                   int ring_fd);

/* Adds one that has not, or that has exec'd into a program which has not. `command` may be NULL. */
struct process *process_add_untraced(struct processes *processes, pid_t pid, uint32_t flags, const char *command);

/* Writes the ends of the marked processes, and forgets them. */
void processes_remove_gone(struct processes *processes);

/* A launcher's command. It may be gone by now, so it gets the launcher's settings, and takes over these outputs. */
void process_add_command(struct processes *processes, pid_t pid, const char *command, pid_t launcher,
                         struct outputs *outputs);
