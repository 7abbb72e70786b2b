/* The second pass over a trace: how much was used when, against the report's limit, and where the moments of note lie.
 */
#pragma once

#include "run/meter.h"

typedef VECTOR(struct point) point_list;

struct usage_series {
    point_list points; /* thinned, with the first, the last, and the highest and lowest of each stretch */
    struct point peak, last;
    struct mark peak_mark;  /* where the holders are best known for the peak */
    struct mark asked_mark; /* the last snapshot up to the time that was asked for; failing that, the first */
    struct point fullest;   /* with the highest charge, cache included */
    uint64_t first_cache_bytes, throttle_events;
    uint64_t least_headroom_bytes;

    /* The first point above the limit, and the first snapshot that is. */
    bool is_over_limit;
    struct point first_over;
    struct mark over_mark;
};

struct usage_plan {
    const struct limit *limit;
    uint64_t end_us, asked_us;
    const struct kill *kill; /* one at which use had reached the limit, which no reading shows; or NULL */
};

struct usage_series usage_series_read(struct reader *reader, const struct usage_plan *plan);

/* Use at that time, from the last point before it. */
uint64_t usage_at(const struct usage_series *usage, uint64_t time_us);
