/* How long it is until use reaches the limit. Pure arithmetic, with no clock of its own.
 *
 * It keeps the most that was used in each stretch of the run, with short stretches for the recent past and long ones
 * for the distant. trend.h is asked about the last few, then twice as many, and so on: a step in each epoch shows only
 * in a long view, and a leak that speeds up only in a short one. A rise is carried on for no further than it
 * has come, so the steep but brief one with which every program starts foretells nothing.
 */
#pragma once

#include "memtrace/base.h"

enum { FORECAST_STRETCHES = 64 };

/* All zeroes is a new one. */
struct forecast {
    size_t count;
    struct stretch {
        uint64_t end_us, most_bytes;
    } stretches[FORECAST_STRETCHES];
    uint64_t most_bytes; /* since the last of them */
    bool is_known;
    uint64_t left_us;
};

/* Takes in a reading. Returns whether a rise is seen that leads to the limit; `left_us` then says how soon. */
bool forecast_update(struct forecast *forecast, uint64_t now_us, uint64_t used_bytes, uint64_t limit_bytes);
