/* Turns a trace's readings into points: use against the limit that the report is about. */
#pragma once

#include "run/limit.h"

struct point {
    uint64_t time_us, used_bytes, limit_bytes;
    uint64_t cache_bytes, dirty_bytes, swap_bytes;
};

struct meter {
    const struct limit *limit;
    struct point point;
    struct reading_record reading;
    bool is_of_cgroup; /* the latest point is the cgroup's figure, and not the job's own */
    uint64_t cgroup_limit_bytes, address_bytes;
    uint64_t drift_bytes;     /* how much use rose while the latest snapshot was being taken */
    uint64_t recent_bytes[2]; /* the latest points since then. A snapshot lies between its own and the one before */
};

/* True if the record gave a new point. */
bool meter_take(struct meter *meter, const struct record *record);
