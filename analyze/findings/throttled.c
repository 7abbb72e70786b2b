#include "findings/findings.h"

void find_throttled(struct report *report)
{
    const struct limit_record *cgroup = &report->limit.cgroup;
    bool has_lower_high = cgroup->high_bytes && (!cgroup->limit_bytes || cgroup->high_bytes < cgroup->limit_bytes);
    /* The counter also rises when cache is dropped, which costs the job nothing. */
    if (has_lower_high && report->usage.throttle_events && report->peak.bytes >= cgroup->high_bytes / 20 * 19)
        finding_add(report, "throttled", FINDING_RANK_VERDICT, 0,
                    "The job reached memory.high at %s, and the kernel slowed it down %" PRIu64
                    " times instead of killing it. It may crawl to its time limit: ask for more memory.",
                    SIZE(cgroup->high_bytes), report->usage.throttle_events);
}
