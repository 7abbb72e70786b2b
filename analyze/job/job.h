/* Several traces as one answer. A domain is one cgroup on one node: traces that share it are merged, never summed. */
#pragma once

#include "findings/finding.h"

struct domain {
    struct report *report;
    finding_list findings;
    VECTOR(const char *) paths;          /* of its traces; the report's own comes first */
    uint64_t start_unix_us, end_unix_us; /* these four cover all of them */
    uint64_t peak_bytes, request_bytes;
    const struct domain *neediest; /* of those that are sized together with it: see sizing.h */
};

struct job {
    VECTOR(struct domain) domains; /* the one killed first, then other failures, then the rest by least headroom */
    size_t trace_count, job_count; /* an array's task counts as a job */
    VECTOR(const char *) errors;   /* one for each trace that could not be read */

    /* Of the jobs that are sized together with the first domain's. */
    struct advice advice;
    size_t batch_count;
    bool batch_is_array, has_unlike_jobs;
};
