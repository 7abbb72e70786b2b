/* Processes that never say hello: static or privileged programs of the job, and outsiders in its cgroup. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/cgroup.h"

struct untraced {
    struct processes *processes;
    struct table bystanders; /* by pid */
    uint64_t generation;     /* counts the discoveries */
    uint64_t memtrace_bytes; /* of memtrace's other processes, at the last one */
    bool wants_outsiders;
};

struct untraced untraced_new(struct processes *processes);

/* Adds those that are new. Outsiders are wanted only where a cgroup's charge is to be explained. */
void untraced_discover(struct untraced *untraced, const struct cgroups *cgroups, bool with_outsiders);

/* Counts this process, and the children that share its program, as memtrace's own. */
void untraced_exempt(struct untraced *untraced, pid_t pid);

/* Fills in process->measured with one holding for the whole process. False if it has gone. */
bool untraced_measure(const struct processes *processes, struct process *process);

/* Notes why a process of the job is not traced, once that is certain. */
void untraced_write_note(struct trace *trace, struct process *process);

/* Whether an untraced process has become another program since it was found, which no hello says. */
bool untraced_has_changed_program(struct process *process);
