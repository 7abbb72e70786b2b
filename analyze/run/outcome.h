/* How the job ended, and whom the kernel killed. */
#pragma once

#include "trace/facts.h"

enum outcome_kind {
    OUTCOME_COMPLETED,
    OUTCOME_FAILED,
    OUTCOME_SIGNALED,
    OUTCOME_OOM_KILLED,
    OUTCOME_ALLOCATION_FAILED,
    OUTCOME_UNKNOWN
};

/* Its pointers lead into the facts, and are NULL where they do not apply. */
struct outcome {
    enum outcome_kind kind;
    bool is_running;
    bool is_detached;              /* it was running when --attach let go of it, which is the present of the report */
    bool has_unseen_end;           /* under --attach: it has ended, and only its parent knows how */
    const struct process *command; /* the one that decided the outcome; failing that, the largest */
    const struct process *first_failure; /* of the processes whose failure led up to the end */
    const struct kill *kill;             /* the first that hit the job */
    const struct process *victim;
    const struct process *refused;
    size_t victim_count;
    const struct process *outside_victim; /* killed in the job's cgroup, but not part of the job */
};

const char *outcome_name(enum outcome_kind kind);

/* Whether scancel, the time limit or the like had announced the job's end by then. */
bool was_warned(const struct facts *facts, uint64_t time_us);

/* Whether it was refused memory at its end, with as many mappings as vm.max_map_count allows. */
bool ran_out_of_mappings(const struct process *process);

/* Also marks the victims among the facts' processes. */
struct outcome outcome_find(struct facts *facts);
