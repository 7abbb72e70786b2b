/* Decides when to warn that the job is running out of memory. Pure arithmetic, with no clock of its own. */
#pragma once

#include "recorder/control/monitor.h"

enum { TREND_POINTS = 32 }; /* at the intervals of headroom.c, the last half of a run */

/* All zeroes is a new one. */
struct peak_trend {
    uint64_t peaks[TREND_POINTS]; /* the latest first */
    uint64_t noted_us;
};

/* Notes the peak if an interval has passed, and says whether to warn now. */
bool headroom_is_running_out(struct peak_trend *trend, const struct monitor_summary *summary, uint64_t now_us);

/* Whether the report that words a warning could be what ends the job. */
bool headroom_is_too_small_to_warn(const struct monitor_summary *summary);
