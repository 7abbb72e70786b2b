#include "findings/finders.h"

/* seff misleads once the charge is this much of the limit, and this much of it is cache that the job filled. */
enum { MISLEADING_PERCENT = 50 };

void find_cache_not_usage(const struct report *report, finding_list *found)
{
    const struct point *fullest = &report->usage.fullest;
    uint64_t charged_bytes = fullest->used_bytes + fullest->cache_bytes;
    bool is_jobs_doing = excess(fullest->cache_bytes, report->usage.first_cache_bytes) >=
                         percent_of(fullest->cache_bytes, MISLEADING_PERCENT);
    if (!fullest->cache_bytes || !is_jobs_doing ||
        charged_bytes < percent_of(fullest->limit_bytes, MISLEADING_PERCENT) ||
        report->peak.bytes > percent_of(charged_bytes, MISLEADING_PERCENT) || report_has_hit_limit(report))
        return;
    finding_add(found, FINDING_CACHE_NOT_USAGE, FINDING_RANK_CONTEXT, fullest->cache_bytes,
                "The cgroup's figure, which sacct and seff may show, reached %s, but %s of that was file cache, which "
                "the kernel drops when it needs room. Size the job by its peak of %s.",
                SIZE(charged_bytes), SIZE(fullest->cache_bytes), SIZE(report->peak.bytes));
}
