#include "run/usage_series.h"

enum {
    STRETCHES = 300,     /* about one for each few pixels of a chart */
    AS_GOOD_PERCENT = 2, /* of the peak: the error of a snapshot itself */
    NEAR_PERCENT = 10,   /* the rise at which a job waits to be measured */
};

struct follower {
    struct usage_series usage;
    struct mark here;
    uint64_t stretch_us, asked_us, best_snapshot_bytes;
    uint64_t best_seen_bytes;
    struct mark best_snapshot;
    bool has_points, has_stretch, has_snapshot_over, is_after_peak;
    bool has_new_block, peak_has_new_block; /* since the snapshot before */
    bool is_rising;                         /* the stretch's highest point came after its lowest */
    struct point lowest, highest;
};

static void push(point_list *series, struct point point)
{
    const struct point *last = series->count ? &series->items[series->count - 1] : NULL;
    if (!last || last->time_us != point.time_us || last->used_bytes != point.used_bytes)
        vector_push(series, point);
}

static void close_stretch(struct follower *follower)
{
    bool is_rising = follower->is_rising;
    if (follower->has_stretch) {
        push(&follower->usage.points, is_rising ? follower->lowest : follower->highest);
        push(&follower->usage.points, is_rising ? follower->highest : follower->lowest);
    }
    follower->has_stretch = false;
}

static void thin(struct follower *follower, const struct point *point)
{
    if (!follower->has_points)
        push(&follower->usage.points, *point);
    if (point->time_us / follower->stretch_us != follower->highest.time_us / follower->stretch_us)
        close_stretch(follower);
    if (!follower->has_stretch || point->used_bytes <= follower->lowest.used_bytes) {
        follower->lowest = *point;
        follower->is_rising = false;
    }
    if (!follower->has_stretch || point->used_bytes > follower->highest.used_bytes) {
        follower->highest = *point;
        follower->is_rising = true;
    }
    follower->has_stretch = true;
}

static void take_point(struct follower *follower, struct point point)
{
    struct usage_series *usage = &follower->usage;
    follower->here.time_us = point.time_us = max_u64(point.time_us, follower->here.time_us);
    thin(follower, &point);
    if (!follower->has_points)
        usage->first_cache_bytes = point.cache_bytes;
    if (!follower->has_points || point.used_bytes > usage->peak.used_bytes) {
        usage->peak = point;
        usage->peak_mark = follower->here;
        follower->is_after_peak = true;
        follower->peak_has_new_block = follower->has_new_block;
    }
    if (point.used_bytes + point.cache_bytes > usage->fullest.used_bytes + usage->fullest.cache_bytes)
        usage->fullest = point;
    if (point.used_bytes > point.limit_bytes && !usage->is_over_limit) {
        usage->is_over_limit = true;
        usage->first_over = point;
        usage->over_mark = follower->here;
    }
    usage->least_headroom_bytes = min_u64(usage->least_headroom_bytes, excess(point.limit_bytes, point.used_bytes));
    usage->last = point;
    follower->has_points = true;
}

static void take_snapshot(struct follower *follower, uint64_t drift_bytes)
{
    struct usage_series *usage = &follower->usage;
    follower->here.snapshots++;
    follower->has_new_block = false;
    /* Of two that are as good, the better is the one during which use held still. */
    uint64_t seen_bytes =
        usage->last.used_bytes - min_u64(drift_bytes, percent_of(usage->last.used_bytes, AS_GOOD_PERCENT));
    if (seen_bytes >= follower->best_seen_bytes) {
        follower->best_seen_bytes = seen_bytes;
        follower->best_snapshot_bytes = usage->last.used_bytes;
        follower->best_snapshot = follower->here;
    }
    if (usage->last.used_bytes > usage->last.limit_bytes && !follower->has_snapshot_over) {
        follower->has_snapshot_over = true;
        usage->over_mark = follower->here;
    }
    if (follower->here.time_us <= follower->asked_us || !usage->asked_mark.records)
        usage->asked_mark = follower->here;
}

/* A job that dies at its peak has the blocks that it made last written after that reading. */
static void follow_late_blocks(struct follower *follower, const struct record *record)
{
    follower->has_new_block |= record->type == RECORD_BLOCK;
    if (record->type == RECORD_BLOCK && follower->is_after_peak) {
        follower->usage.peak_mark.records = follower->here.records;
        follower->peak_has_new_block = true;
    } else if (record->type == RECORD_RELEASE || record->type == RECORD_END || record->type == RECORD_USAGE ||
               record->type == RECORD_HOLDING || record->type == RECORD_SNAPSHOT) {
        follower->is_after_peak = false;
    }
}

/* A peak that lies between snapshots is built on the one before it, with the blocks that came since. The highest
 * snapshot takes its place if that is as good as the peak, or is the next one; or if it is near the peak, and there are
 * no new blocks to build with. */
static void choose_peak_mark(struct follower *follower)
{
    struct usage_series *usage = &follower->usage;
    uint64_t best = follower->best_snapshot.snapshots, before = usage->peak_mark.snapshots;
    uint64_t short_bytes = excess(usage->peak.used_bytes, follower->best_snapshot_bytes);
    bool can_build = best == before && follower->peak_has_new_block;
    if (best && (best == before + 1 ||
                 short_bytes <= percent_of(usage->peak.used_bytes, can_build ? AS_GOOD_PERCENT : NEAR_PERCENT)))
        usage->peak_mark = follower->best_snapshot;
}

struct usage_series usage_series_read(struct reader *reader, const struct usage_plan *plan)
{
    const struct limit *limit = plan->limit;
    struct follower follower = {.stretch_us = plan->end_us / STRETCHES + 1,
                                .asked_us = plan->asked_us,
                                .usage.least_headroom_bytes = limit->bytes};
    follower.usage.peak.limit_bytes = follower.usage.last.limit_bytes = limit->bytes;
    struct meter meter = {.limit = limit};
    uint64_t first_throttle_events = UINT64_MAX;
    reader_rewind(reader);
    for (const struct record *record; (record = reader_next(reader));) {
        follower.here.records++;
        if (meter_take(&meter, record)) {
            take_point(&follower, meter.point);
            first_throttle_events = min_u64(first_throttle_events, meter.reading.throttle_events);
            follower.usage.throttle_events = meter.reading.throttle_events - first_throttle_events;
        } else if (record->type == RECORD_SNAPSHOT) {
            take_snapshot(&follower, meter.drift_bytes);
        }
        follow_late_blocks(&follower, record);
        if (plan->kill && follower.here.records == plan->kill->mark.records)
            take_point(&follower, (struct point){plan->kill->mark.time_us, limit->bytes, limit->bytes,
                                                 .swap_bytes = meter.point.swap_bytes});
    }
    close_stretch(&follower);
    push(&follower.usage.points, follower.usage.last);
    choose_peak_mark(&follower);
    return follower.usage;
}

uint64_t usage_at(const struct usage_series *usage, uint64_t time_us)
{
    uint64_t bytes = 0;
    FOR_EACH (point, &usage->points)
        bytes = point->time_us <= time_us ? point->used_bytes : bytes;
    return bytes;
}
