/* The second pass over a trace: how much was used when, in the report's terms, and where the moments of note lie. */
#pragma once

#include "terms.h"

typedef VECTOR(struct point) point_list;

struct course {
    point_list series; /* thinned, with the first, the last, and the highest and lowest of each stretch */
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

struct course_plan {
    const struct terms *terms;
    uint64_t end_us, asked_us;
    const struct kill *kill; /* one at which use had reached the limit, which no reading shows; or NULL */
};

struct course course_follow(struct reader *reader, const struct course_plan *plan);

/* Use at that time, from the last point before it. */
uint64_t course_used_at(const struct course *course, uint64_t time_us);
