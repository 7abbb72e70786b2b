#include "explain/verdict.h"

#include <signal.h>

#include "explain/heap_fit.h"
#include "run/request.h"

#define SLOWEST_POLLING_US (300 * SECOND_US) /* ten times Slurm's default */
#define GIVING_UP_US (2 * SECOND_US)         /* how long a program takes from a refusal to its exit */
#define SHM_IN_USE_BYTES MIB                 /* more than semaphores and the like take */

enum {
    THROTTLED_PERCENT = 95, /* of memory.high. Below it, the kernel's counter rose only as cache was dropped */

    ENFORCED_REQUEST_TIMES = 2, /* a cgroup limit below this many requests stands for the request */
};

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

uint64_t scheduler_kill_bytes(const struct report *report)
{
    uint64_t request_bytes = report->facts.job.request_bytes;
    bool is_kernels_business =
        limit_is_cgroup(&report->limit) && report->limit.bytes < ENFORCED_REQUEST_TIMES * request_bytes;
    bool is_polled = is_slurm_job(&report->facts) && request_bytes && !is_kernels_business &&
                     has_died_unwarned(report) && last_held_bytes(report) >= request_bytes &&
                     !was_long_over(report, request_bytes);
    return is_polled ? last_held_bytes(report) : 0;
}

bool was_throttled(const struct report *report)
{
    const struct limit_record *cgroup = &report->limit.cgroup;
    bool has_lower_high = cgroup->high_bytes && (!cgroup->limit_bytes || cgroup->high_bytes < cgroup->limit_bytes);
    return has_lower_high && report->usage.throttle_events &&
           report->peak.bytes >= percent_of(cgroup->high_bytes, THROTTLED_PERCENT);
}

const struct process *failed_on_refusal(const struct report *report)
{
    if (report->outcome.refused || report->outcome.kill)
        return NULL;
    FOR_EACH (process, &report->facts.processes)
        if (process->has_refusal && process_has_failed(process) && process->refusal.size >= SMALL_REFUSAL_BYTES &&
            process->end_us <= process->refusal.time_us + GIVING_UP_US && process->signal != SIGTERM &&
            process->signal != SIGKILL)
            return process;
    return NULL;
}

const struct process *failed_launcher(const struct report *report)
{
    FOR_EACH (process, &report->facts.processes)
        if (process_has_failed(process) && starts_tasks_elsewhere(&report->facts, process))
            return process;
    return NULL;
}

/* Slurm signals only the batch shell, and when that has ended it kills the rest, the recorder too. */
static enum failure sudden_end(const struct report *report)
{
    if (!is_slurm_job(&report->facts) || report->outcome.is_running || report->facts.damage ||
        report_has_hit_limit(report) || !report->outcome.command)
        return FAILURE_NONE;
    if (request_ran_out_at(&report->facts, report->facts.end.time_us))
        return FAILURE_TIME_LIMIT;
    return report->limit.cgroup.kills_whole_group ? FAILURE_NONE : FAILURE_STOPPED_FROM_OUTSIDE;
}

enum failure failure_find(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    bool is_what_if = report->limit.source == LIMIT_OPTION;
    if (scheduler_kill_bytes(report) || was_throttled(report) || failed_on_refusal(report) || full_heap_find(report))
        return FAILURE_NONE;
    if (outcome->kind == OUTCOME_UNKNOWN)
        return sudden_end(report);
    if ((outcome->kind != OUTCOME_FAILED && outcome->kind != OUTCOME_SIGNALED) || outcome->outside_victim ||
        (report->usage.is_over_limit && !is_what_if))
        return FAILURE_NONE;
    if (failed_launcher(report))
        return FAILURE_ELSEWHERE;
    if (outcome->first_failure->signal == SIGBUS &&
        ledger_kind_bytes(&report->ledger, KIND_SHARED_MEMORY) >= SHM_IN_USE_BYTES)
        return FAILURE_SHM_FULL;
    bool is_near = report->usage.least_headroom_bytes < percent_of(report->limit.bytes, NEAR_LIMIT_PERCENT);
    return is_near && !is_what_if ? FAILURE_NEAR_LIMIT : FAILURE_NOT_MEMORY;
}

enum verdict verdict_find(const struct report *report)
{
    switch (report->outcome.kind) {
    case OUTCOME_OOM_KILLED:
        return VERDICT_KILLED;
    case OUTCOME_ALLOCATION_FAILED:
        return VERDICT_REFUSED;
    case OUTCOME_UNKNOWN:
        if (report->outcome.is_running)
            return VERDICT_RUNNING;
        if (scheduler_kill_bytes(report))
            return VERDICT_OVER_REQUEST;
        return report->crossing.is_found && report->focus == FOCUS_END && !report->facts.damage
                   ? VERDICT_PROBABLY_KILLED
                   : VERDICT_INCOMPLETE;
    default:
        if (report->usage.is_over_limit && limit_is_unenforced(&report->limit))
            return VERDICT_OVER_LIMIT;
        if (report->outcome.kind == OUTCOME_COMPLETED)
            return VERDICT_COMPLETED;
        return report->failure == FAILURE_NOT_MEMORY ? VERDICT_NOT_MEMORY : VERDICT_FAILED;
    }
}
