#include "findings/finders.h"

#include "explain/verdict.h"

void find_scheduler_kill(const struct report *report, finding_list *found)
{
    uint64_t held_bytes = scheduler_kill_bytes(report);
    if (held_bytes)
        finding_add(
            found, FINDING_SCHEDULER_KILL, FINDING_RANK_VERDICT, UINT64_MAX,
            "The job was killed without warning while its processes held %s against a request of %s, and the "
            "kernel's OOM killer had no part in it. That is how Slurm's polling (OverMemoryKill) ends a job: look "
            "for \"exceeded memory limit\" in the output, and ask for more memory.",
            SIZE(held_bytes), SIZE(report->facts.job.request_bytes));
}
