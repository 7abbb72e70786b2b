#include "findings/findings.h"

#include <signal.h>

#include "run/request.h"

#define SLOWEST_POLLING_US (300 * SECOND_US)

static bool has_died_unwarned(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    FOR_EACH (signal, &report->facts.signals)
        if (signal->signal == SIGTERM) /* scancel and the time limit warn first */
            return false;
    if (request_ran_out_at(&report->facts, report->facts.end.time_us))
        return false;
    if (outcome->kind == OUTCOME_UNKNOWN)
        return !outcome->is_running && !report->facts.damage;
    return outcome->kind == OUTCOME_SIGNALED && (outcome->command->signal == SIGKILL || !outcome->command->has_status);
}

/* Slurm sums each process's resident size, so shared pages count again in every process. */
static uint64_t last_held_bytes(const struct report *report)
{
    if (report->outcome.kind == OUTCOME_UNKNOWN)
        return max_u64(report->last_rss_bytes, report->usage.last.used_bytes);
    uint64_t held_until_us = report->peak.time_us + report->spike_us + SECOND_US;
    return held_until_us >= report->outcome.command->end_us ? report->peak.bytes : 0;
}

/* Polling would have ended the job much sooner, so this site does not poll. */
static bool was_long_over(const struct report *report, uint64_t request_bytes)
{
    uint64_t end_us = report->facts.end.time_us;
    if (end_us < SLOWEST_POLLING_US)
        return false;
    FOR_EACH (point, &report->usage.points)
        if (point->time_us > end_us - SLOWEST_POLLING_US && point->used_bytes <= request_bytes)
            return false;
    return usage_at(&report->usage, end_us - SLOWEST_POLLING_US) > request_bytes;
}

void find_scheduler_kill(struct report *report)
{
    uint64_t request_bytes = report->facts.job.request_bytes;
    bool is_kernels_business = limit_is_cgroup(&report->limit) && report->limit.bytes < 2 * request_bytes;
    if (!is_slurm_job(report) || !request_bytes || is_kernels_business || !has_died_unwarned(report) ||
        last_held_bytes(report) < request_bytes || was_long_over(report, request_bytes))
        return;
    finding_add(report, "scheduler-kill", FINDING_RANK_VERDICT, UINT64_MAX,
                "The job was killed without warning while its processes held %s against a request of %s, and the "
                "kernel's OOM killer had no part in it. That is how Slurm's polling (OverMemoryKill) ends a job: look "
                "for \"exceeded memory limit\" in the output, and ask for more memory.",
                SIZE(last_held_bytes(report)), SIZE(request_bytes));
}
