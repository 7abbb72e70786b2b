/* Finds the holders that grow with no known end. */
#pragma once

#include "ledger/timeline.h"
#include "run/usage_series.h"

struct steady_growth {
    bool is_found;
    struct holder row; /* the one that gained most, and its times */
    uint64_t from_us, to_us;
    struct holder other_row; /* where there are two */
    size_t rows;
    uint64_t gained_bytes, bytes_per_second; /* of all the rows */
};

struct growth_search {
    const struct timeline *timeline;
    const struct usage_series *usage;
    uint64_t until_us, held_bytes;
    bool was_stopped;              /* by a kill or a refusal */
    const struct holder *crossing; /* the row that stopped it, or NULL */
};

/* The rows that gained a good part of `held_bytes` by asking again and again until `until_us`. One block that fills is
 * not such growth, nor are workers that start. */
struct steady_growth growth_find(const struct growth_search *search);

/* Interned: "train.py:11 load", "train.py:11 load with train.py:20 save",
 * "train.py:11 load with 2 other holders". */
const char *growth_label(const struct steady_growth *growth);
