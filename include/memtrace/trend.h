/* The one estimator of trend: whether a series of sizes is still rising at its end, and since when.
 *
 * It follows the ceiling, the most so far. A new peak is always measured and a trough is not, and temporaries that come
 * and go leave a ceiling flat. A rise is the stretch up to the end, with the largest gain, in which the ceiling
 *
 *   - gained a fair part in each third of the time, so that a load before it, or a pause, is not a part of it;
 *   - went up in several steps; and
 *   - has not stood still at the end for longer than it did on the way.
 *
 * The thirds may be those of the job's own CPU time. A busy node, slow page faults or reclaim at the limit bend an even
 * rise on the wall clock, and leave it even on that one.
 *
 * No time is fixed here, so a block an hour for a week is the same as a block a second for three minutes.
 */
#pragma once

#include "memtrace/base.h"

struct sample {
    uint64_t time_us, bytes;
    uint64_t user_us; /* how long the job's own code had run by then; 0 where that is not known */
};

/* All zeroes where the series is not rising. */
struct trend {
    size_t first;                     /* the sample at which the rise begins */
    uint64_t from_us, half_us, to_us; /* half_us: when half of it was gained */
    uint64_t gained_bytes, bytes_per_second;
};

/* The samples are in the order of time. */
struct trend trend_of(const struct sample *samples, size_t count);

/* Where something else shows that the series has risen since then, its pace need not be even. `count` is not 0. */
struct trend trend_since(const struct sample *samples, size_t count, uint64_t from_us);
