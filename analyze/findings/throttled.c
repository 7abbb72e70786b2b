#include "explain/verdict.h"
#include "findings/finders.h"

void find_throttled(const struct report *report, finding_list *found)
{
    if (was_throttled(report))
        finding_add(found, FINDING_THROTTLED, FINDING_RANK_VERDICT, 0,
                    "The job reached memory.high at %s, and the kernel slowed it down %" PRIu64
                    " times instead of killing it. It may crawl to its time limit: ask for more memory.",
                    SIZE(report->limit.cgroup.high_bytes), report->usage.throttle_events);
}
