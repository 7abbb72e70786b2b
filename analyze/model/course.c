#include "course.h"

enum { STRETCHES = 300 };

struct follower {
    struct course course;
    struct mark here;
    uint64_t stretch_us, asked_us, best_snapshot_bytes;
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
        push(&follower->course.series, is_rising ? follower->lowest : follower->highest);
        push(&follower->course.series, is_rising ? follower->highest : follower->lowest);
    }
    follower->has_stretch = false;
}

static void thin(struct follower *follower, const struct point *point)
{
    if (!follower->has_points)
        push(&follower->course.series, *point);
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
    struct course *course = &follower->course;
    follower->here.time_us = point.time_us = max_u64(point.time_us, follower->here.time_us);
    thin(follower, &point);
    if (!follower->has_points)
        course->first_cache_bytes = point.cache_bytes;
    if (!follower->has_points || point.used_bytes > course->peak.used_bytes) {
        course->peak = point;
        course->peak_mark = follower->here;
        follower->is_after_peak = true;
        follower->peak_has_new_block = follower->has_new_block;
    }
    if (point.used_bytes + point.cache_bytes > course->fullest.used_bytes + course->fullest.cache_bytes)
        course->fullest = point;
    if (point.used_bytes > point.limit_bytes && !course->is_over_limit) {
        course->is_over_limit = true;
        course->first_over = point;
        course->over_mark = follower->here;
    }
    course->least_headroom_bytes = min_u64(course->least_headroom_bytes, excess(point.limit_bytes, point.used_bytes));
    course->last = point;
    follower->has_points = true;
}

static void take_snapshot(struct follower *follower)
{
    struct course *course = &follower->course;
    follower->here.snapshots++;
    follower->has_new_block = false;
    if (course->last.used_bytes >= follower->best_snapshot_bytes) {
        follower->best_snapshot_bytes = course->last.used_bytes;
        follower->best_snapshot = follower->here;
    }
    if (course->last.used_bytes > course->last.limit_bytes && !follower->has_snapshot_over) {
        follower->has_snapshot_over = true;
        course->over_mark = follower->here;
    }
    if (follower->here.time_us <= follower->asked_us || !course->asked_mark.records)
        course->asked_mark = follower->here;
}

/* A job that dies at its peak has the blocks that it made last written after that reading. */
static void follow_late_blocks(struct follower *follower, const struct record *record)
{
    follower->has_new_block |= record->type == RECORD_BLOCK;
    if (record->type == RECORD_BLOCK && follower->is_after_peak) {
        follower->course.peak_mark.records = follower->here.records;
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
    struct course *course = &follower->course;
    uint64_t best = follower->best_snapshot.snapshots, before = course->peak_mark.snapshots;
    uint64_t short_bytes = excess(course->peak.used_bytes, follower->best_snapshot_bytes);
    bool can_build = best == before && follower->peak_has_new_block;
    if (best && (best == before + 1 || short_bytes <= course->peak.used_bytes / (can_build ? 50 : 10)))
        course->peak_mark = follower->best_snapshot;
}

struct course course_follow(struct reader *reader, const struct course_plan *plan)
{
    const struct terms *terms = plan->terms;
    struct follower follower = {.stretch_us = plan->end_us / STRETCHES + 1,
                                .asked_us = plan->asked_us,
                                .course.least_headroom_bytes = terms->limit_bytes};
    follower.course.peak.limit_bytes = follower.course.last.limit_bytes = terms->limit_bytes;
    struct meter meter = {.terms = terms};
    uint64_t first_throttle_events = UINT64_MAX;
    reader_rewind(reader);
    for (const struct record *record; (record = reader_next(reader));) {
        follower.here.records++;
        if (meter_take(&meter, record)) {
            take_point(&follower, meter.point);
            first_throttle_events = min_u64(first_throttle_events, meter.reading.throttle_events);
            follower.course.throttle_events = meter.reading.throttle_events - first_throttle_events;
        } else if (record->type == RECORD_SNAPSHOT) {
            take_snapshot(&follower);
        }
        follow_late_blocks(&follower, record);
        if (plan->kill && follower.here.records == plan->kill->mark.records)
            take_point(&follower, (struct point){plan->kill->mark.time_us, terms->limit_bytes, terms->limit_bytes,
                                                 .swap_bytes = meter.point.swap_bytes});
    }
    close_stretch(&follower);
    push(&follower.course.series, follower.course.last);
    choose_peak_mark(&follower);
    return follower.course;
}

uint64_t course_used_at(const struct course *course, uint64_t time_us)
{
    uint64_t bytes = 0;
    FOR_EACH (point, &course->series)
        bytes = point->time_us <= time_us ? point->used_bytes : bytes;
    return bytes;
}
