/* Several traces as one answer. A domain is one cgroup on one node: traces that share it are merged, never summed. */
#pragma once

#include "findings/finding.h"

struct domain {
    struct report *report;
    finding_list findings;
    VECTOR(const char *) paths; /* of its traces; the report's own comes first */
};

struct job {
    VECTOR(struct domain) domains; /* the one killed first comes first, and the others by their least headroom */
    struct advice advice;          /* for all of them: the largest */
    size_t trace_count;
    VECTOR(const char *) errors; /* one for each trace that could not be read */
};

typedef VECTOR(const char *) path_list;

/* Only the first domain is sure to have a timeline. */
struct job job_read(const path_list *paths, const struct question *question);
void job_free(struct job *job);
