/* The limit that a report is about, and what counts as used under it. */
#pragma once

#include "trace/survey.h"

enum limit_source {
    SOURCE_CGROUP_V1,
    SOURCE_CGROUP_V2,
    SOURCE_RLIMIT_AS,
    SOURCE_RLIMIT_DATA,
    SOURCE_SLURM_REQUEST,
    SOURCE_OPTION,
    SOURCE_NODE
};

struct terms {
    enum limit_source source;
    uint64_t limit_bytes;
    struct limit_record cgroup; /* the limiting one, whatever the source; cgroup_version is 0 without any */
    uint64_t image;             /* under an rlimit, the process */
};

const char *source_name(enum limit_source source);
bool terms_are_cgroup(const struct terms *terms);
bool terms_are_address_space(const struct terms *terms);

/* Whether the job can pass the limit and live. */
bool terms_are_unenforced(const struct terms *terms);

struct ending;

/* `asked_bytes` is the report's own --limit, or 0. */
struct terms terms_choose(const struct facts *facts, const struct ending *ending, uint64_t asked_bytes);

/* One reading in a report's terms. */
struct point {
    uint64_t time_us, used_bytes, limit_bytes;
    uint64_t cache_bytes, dirty_bytes, swap_bytes;
};

/* Follows a trace's records, and turns them into points. */
struct meter {
    const struct terms *terms;
    struct point point;
    struct reading_record reading;
    bool is_of_cgroup; /* the latest point is the cgroup's figure, and not the job's own */
    uint64_t cgroup_limit_bytes, address_bytes;
};

/* True if the record gave a new point. */
bool meter_take(struct meter *meter, const struct record *record);
