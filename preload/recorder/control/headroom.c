#include "recorder/control/headroom.h"

#define REPORT_ROOM_BYTES (24 * MIB)                /* a warning's report must not be what ends the job */
#define WITHDRAW_BYTES (REPORT_ROOM_BYTES / 3)      /* with less left, a report that is running is stopped */
#define WARNING_WINDOW_BYTES (8 * MIB)              /* above the report's room, so that some reading falls within it */
#define SHORTEST_INTERVAL_US (250 * MILLISECOND_US) /* a fill that is over in a second is no trend */
#define LONGEST_INTERVAL_US (600 * SECOND_US)       /* so that a job of days is still warned in time */

enum {
    INTERVAL_SHARE = 40, /* between those, one part in this many of the run so far */
    TREND_RISES = 4,     /* fewer are the steps of loading */
    LOW_SHARE = 5,       /* headroom below this part of the limit is low */
    LEAD_STEPS = 3,      /* a fast job is warned this many rises ahead */
    HORIZON_STEPS = 100, /* a job that needs more rises to reach its limit will probably end first */
};

/* Low, and still falling: the peak has just risen, as it did in several earlier intervals, and not so fast that it is
 * too late. They need not be the last ones, since a leak may take one step in each epoch. */
bool headroom_is_running_out(struct peak_trend *trend, const struct monitor_summary *summary, uint64_t now_us)
{
    uint64_t *peaks = trend->peaks, headroom = excess(summary->limit_bytes, summary->used_bytes);
    if (now_us - trend->noted_us < clamp_u64(now_us / INTERVAL_SHARE, SHORTEST_INTERVAL_US, LONGEST_INTERVAL_US))
        return false;
    trend->noted_us = now_us;
    memmove(peaks + 1, peaks, sizeof trend->peaks - sizeof *peaks);
    peaks[0] = summary->peak_bytes;
    size_t rises = 0, oldest = 0;
    for (; rises < TREND_RISES && oldest + 1 < TREND_POINTS && peaks[oldest + 1]; oldest++) {
        bool is_unbroken = rises == oldest; /* after a pause, a rise must be more than a wobble */
        rises += peaks[oldest] > peaks[oldest + 1] + (is_unbroken ? 0 : excess(peaks[0], peaks[1]) / 2);
    }
    uint64_t step_bytes = excess(peaks[0], peaks[oldest]) / TREND_RISES;
    if (rises < TREND_RISES || excess(peaks[0], peaks[1]) <= (oldest > TREND_RISES ? step_bytes / 2 : 0))
        return false;
    /* Under a small limit, a fifth of it would be gone before there is room and time to warn. */
    uint64_t low_bytes = clamp_u64(REPORT_ROOM_BYTES + WARNING_WINDOW_BYTES + LEAD_STEPS * step_bytes,
                                   summary->limit_bytes / LOW_SHARE, summary->limit_bytes / 2);
    bool is_low = headroom < low_bytes && headroom < HORIZON_STEPS * step_bytes;
    return is_low && headroom > (summary->is_enforced ? REPORT_ROOM_BYTES + step_bytes : 0);
}

bool headroom_is_too_small_to_warn(const struct monitor_summary *summary)
{
    return summary->is_enforced && excess(summary->limit_bytes, summary->used_bytes) < WITHDRAW_BYTES;
}
