#include "run/stall.h"

#define LEAST_LOST_US (3 * SECOND_US)     /* a job that passes its peak may lose less, and be none the worse */
#define WINDING_DOWN_US (2 * SECOND_US)   /* from the last span that can be written to the end of the trace */
#define REREAD_BYTES_PER_SECOND (4 * MIB) /* a job that mostly sleeps reads back less, as it wakes */

enum {
    FULL_PERCENT = 90,    /* of the limit: the kernel reclaims in batches */
    STALLED_PERCENT = 50, /* of a span */
    COSTLY_PERCENT = 25,  /* of the run; or of a span in which it waited for longer than it ran */
};

/* Without a count of refaults, faults may be a mapped file's first reading, unless there is no room for cache. */
static bool was_getting_pages_back(const struct pressure_record *span, const struct limit *limit,
                                   const struct usage_series *usage)
{
    if (!span->counts_refaults)
        return usage_at(usage, span->time_us) >= percent_of(limit->bytes, FULL_PERCENT);
    return span->refault_bytes >= scale(REREAD_BYTES_PER_SECOND, span->span_us, SECOND_US);
}

/* Files that another job's limit evicted count as read back too, however much room this one has. `first` is
 * the point at which the search for an earlier span began. */
static bool was_full(const struct pressure_record *span, const struct limit *limit, const point_list *points,
                     size_t *first)
{
    while (*first + 1 < points->count && points->items[*first + 1].time_us <= excess(span->time_us, span->span_us))
        ++*first;
    for (size_t i = *first; i < points->count && points->items[i].time_us <= span->time_us; i++)
        if (points->items[i].used_bytes + points->items[i].cache_bytes >= percent_of(limit->bytes, FULL_PERCENT))
            return true;
    return false;
}

struct stall stall_find(const struct facts *facts, const struct limit *limit, const struct usage_series *usage)
{
    struct stall stall = {0};
    if (!limit_is_cgroup(limit))
        return stall;
    uint64_t end_us = facts->end.time_us;
    size_t first_point = 0;
    uint64_t lost_since_us = 0;
    FOR_EACH (span, &facts->pressures) {
        uint64_t lost_us =
            span->waiting_us ? min_u64(span->waiting_us, span->span_us) : excess(span->span_us, span->user_us);
        bool waited_more_than_ran = span->waiting_us && lost_us > span->user_us;
        bool is_stalled = lost_us >= percent_of(span->span_us, waited_more_than_ran ? COSTLY_PERCENT : STALLED_PERCENT);
        if (!span->major_faults || !is_stalled || !(span->waiting_us || was_getting_pages_back(span, limit, usage)) ||
            !was_full(span, limit, &usage->points, &first_point))
            continue;
        uint64_t start_us = excess(span->time_us, span->span_us);
        if (lost_since_us <= percent_of(excess(start_us, stall.from_us), COSTLY_PERCENT)) {
            stall.from_us = start_us;
            lost_since_us = 0;
        }
        lost_since_us += lost_us;
        stall.lost_us = min_u64(stall.lost_us + lost_us, end_us);
        stall.major_faults += span->major_faults;
        stall.refault_bytes += span->refault_bytes;
        stall.is_lasting = excess(end_us, span->time_us) <= 2 * span->span_us + WINDING_DOWN_US;
    }
    bool has_ended_well = true;
    FOR_EACH (process, &facts->processes)
        has_ended_well &= !(process->flags & PROCESS_COMMAND) || (process->has_ended && !process_has_failed(process));
    stall.is_lasting &= !has_ended_well;
    stall.is_found =
        stall.lost_us >= LEAST_LOST_US && (stall.is_lasting || stall.lost_us >= percent_of(end_us, COSTLY_PERCENT));
    return stall.is_found ? stall : (struct stall){0};
}
