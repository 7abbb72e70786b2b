/* Finds the holders that grow with no known end. */
#pragma once

#include "timeline.h"

struct steady_growth {
    bool is_found;
    struct holder row; /* the one that gained most, and its times */
    uint64_t from_us, to_us;
    size_t rows;
    uint64_t gained_bytes, bytes_per_second; /* of all the rows */
};

/* The rows that gained by asking again and again until `until_us`: one of them a quarter of `held_bytes`, or all
 * together half. One block that fills is not such growth, nor are workers that start. `crossing` is the row that
 * stopped the job, or NULL. */
struct steady_growth growth_find(const struct timeline *timeline, uint64_t until_us, uint64_t held_bytes,
                                 const struct holder *crossing);

/* Kept: "train.py:11 load", "train.py:11 load with 2 other holders". */
const char *growth_label(const struct steady_growth *growth);
