#include "recorder/control/forecast.h"

#include "memtrace/trend.h"

#define SHORTEST_STRETCH_US (100 * MILLISECOND_US) /* a steady job is not read more often */
#define LONGEST_STRETCH_US SECOND_US               /* of a new one, and so the most by which a signal is late */
#define SHORTEST_RISE_US SECOND_US                 /* a fill that is over sooner is no trend */

enum {
    STRETCH_SHARE = 100, /* between those two, one part in this many of the run so far */
    FEWEST_STRETCHES = 8,
};

/* Joins the two that are shortest for their age. */
static void make_room(struct forecast *forecast, uint64_t now_us)
{
    struct stretch *stretches = forecast->stretches;
    size_t joined = 1;
    uint64_t least = UINT64_MAX;
    for (size_t i = 1; i + 1 < forecast->count; i++) {
        uint64_t length =
            scale(stretches[i + 1].end_us - stretches[i - 1].end_us, SECOND_US, now_us - stretches[i - 1].end_us);
        joined = length < least ? i : joined;
        least = min_u64(least, length);
    }
    stretches[joined + 1].most_bytes = max_u64(stretches[joined].most_bytes, stretches[joined + 1].most_bytes);
    memmove(stretches + joined, stretches + joined + 1, (--forecast->count - joined) * sizeof *stretches);
}

/* UINT64_MAX if they show no rise that reaches so far. */
static uint64_t time_left_us(const struct sample *samples, size_t count, uint64_t limit_bytes)
{
    struct trend trend = trend_of(samples, count);
    uint64_t top_bytes = samples[trend.first].bytes + trend.gained_bytes, halfway_bytes = 0;
    uint64_t headroom_bytes = excess(limit_bytes, top_bytes);
    if (trend.to_us - trend.from_us < SHORTEST_RISE_US || headroom_bytes > trend.gained_bytes)
        return UINT64_MAX;
    /* The first half of a rise may have a load in it. */
    for (size_t i = trend.first; i < count && samples[i].time_us <= trend.half_us; i++)
        halfway_bytes = max_u64(halfway_bytes, samples[i].bytes);
    return top_bytes > halfway_bytes ? scale(headroom_bytes, trend.to_us - trend.half_us, top_bytes - halfway_bytes)
                                     : UINT64_MAX;
}

bool forecast_update(struct forecast *forecast, uint64_t now_us, uint64_t used_bytes, uint64_t limit_bytes)
{
    forecast->most_bytes = max_u64(forecast->most_bytes, used_bytes);
    if (forecast->count && now_us - forecast->stretches[forecast->count - 1].end_us <
                               clamp_u64(now_us / STRETCH_SHARE, SHORTEST_STRETCH_US, LONGEST_STRETCH_US))
        return forecast->is_known;
    if (forecast->count == FORECAST_STRETCHES)
        make_room(forecast, now_us);
    forecast->stretches[forecast->count++] = (struct stretch){now_us, forecast->most_bytes};
    forecast->most_bytes = 0;

    struct sample samples[FORECAST_STRETCHES];
    for (size_t i = 0; i < forecast->count; i++)
        samples[i] = (struct sample){forecast->stretches[i].end_us, .bytes = forecast->stretches[i].most_bytes};
    forecast->left_us = UINT64_MAX;
    for (size_t view = FEWEST_STRETCHES; view <= FORECAST_STRETCHES; view *= 2) {
        size_t count = min_u64(view, forecast->count);
        forecast->left_us =
            min_u64(forecast->left_us, time_left_us(samples + forecast->count - count, count, limit_bytes));
    }
    return forecast->is_known = forecast->left_us != UINT64_MAX;
}
