#include "findings.h"

#include <signal.h>

/* Slurm sums each process's resident size, so shared pages count again in every process. */
void find_scheduler_kill(struct report *report)
{
    const struct ending *ending = &report->ending;
    uint64_t request_bytes = report->facts.job.request_bytes,
             seen_bytes = max_u64(report->last_rss_bytes, report->course.last.used_bytes);
    bool was_killed =
        ending->outcome == OUTCOME_SIGNALED && (ending->command->signal == SIGKILL || !ending->command->has_status);
    if (was_killed)
        seen_bytes = report->peak.time_us + SECOND_US >= ending->command->end_us ||
                             report->spike_us + report->peak.time_us + SECOND_US >= ending->command->end_us
                         ? report->peak.bytes
                         : 0;
    bool has_vanished = ending->outcome == OUTCOME_UNKNOWN && !ending->is_running && !report->facts.damage;
    if (!is_slurm_job(report) || !request_bytes || seen_bytes < request_bytes || !(was_killed || has_vanished) ||
        terms_are_cgroup(&report->terms))
        return;
    FOR_EACH (signal, &report->facts.signals)
        if (signal->signal == SIGTERM) /* scancel and the time limit warn first */
            return;
    finding_add(report, "scheduler-kill", RANK_VERDICT, UINT64_MAX,
                "The job was killed without warning while its processes held %s against a request of %s, and no kernel "
                "limit was set. That is how Slurm's polling (OverMemoryKill) ends a job: look for \"exceeded memory "
                "limit\" in the output, and ask for more memory.",
                SIZE(seen_bytes), SIZE(request_bytes));
}
