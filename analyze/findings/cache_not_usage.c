#include "findings/findings.h"

void find_cache_not_usage(struct report *report)
{
    const struct point *fullest = &report->usage.fullest;
    uint64_t charged_bytes = fullest->used_bytes + fullest->cache_bytes;
    bool is_jobs_doing = excess(fullest->cache_bytes, report->usage.first_cache_bytes) >= fullest->cache_bytes / 2;
    if (!fullest->cache_bytes || !is_jobs_doing || charged_bytes < fullest->limit_bytes / 2 ||
        report->peak.bytes > charged_bytes / 2 || report_has_hit_limit(report))
        return;
    finding_add(report, "cache-not-usage", FINDING_RANK_CONTEXT, fullest->cache_bytes,
                "The cgroup's figure, which sacct and seff may show, reached %s, but %s of that was file cache, which "
                "the kernel drops when it needs room. Size the job by its peak of %s.",
                SIZE(charged_bytes), SIZE(fullest->cache_bytes), SIZE(report->peak.bytes));
}
