/* Finds a holder that grows with no known end. */
#pragma once

#include "timeline.h"

struct steady_growth {
    bool is_found;
    struct holder row;
    uint64_t from_us, to_us, gained_bytes;
    uint64_t bytes_per_second;
};

/* The row that gained most, and at least `least_bytes`, by asking again and again until `until_us`. One block that
 * fills is not such growth, nor are workers that start. */
struct steady_growth growth_find(const struct timeline *timeline, uint64_t until_us, uint64_t least_bytes);
