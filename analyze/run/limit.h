/* The limit that a report is about. */
#pragma once

#include "run/outcome.h"

/* With less headroom than this share of its limit, a job stalls on faults for its own code, and time-outs fire. */
enum { NEAR_LIMIT_PERCENT = 2 };

enum limit_source {
    LIMIT_CGROUP_V1,
    LIMIT_CGROUP_V2,
    LIMIT_RLIMIT_AS,
    LIMIT_RLIMIT_DATA,
    LIMIT_SLURM_REQUEST,
    LIMIT_OPTION,
    LIMIT_NODE
};

struct limit {
    enum limit_source source;
    uint64_t bytes;
    struct limit_record cgroup; /* the limiting one, whatever the source; cgroup_version is 0 without any */
    uint64_t image;             /* under an rlimit, the process */
};

const char *limit_source_name(enum limit_source source);
bool limit_is_cgroup(const struct limit *limit);
bool limit_is_address_space(const struct limit *limit);

/* Whether the job can pass the limit and live. */
bool limit_is_unenforced(const struct limit *limit);

/* `asked_bytes` is the report's own --limit, or 0. */
struct limit limit_choose(const struct facts *facts, const struct outcome *outcome, uint64_t asked_bytes);
