#include "explain/verdict.h"

#include <signal.h>

#include "explain/heap_fit.h"
#include "run/request.h"

#define SLOWEST_POLLING_US (300 * SECOND_US) /* ten times Slurm's default */
#define GIVING_UP_US (2 * SECOND_US)         /* how long a program takes from a refusal to its exit */
#define STILL_RISING_US (5 * SECOND_US) /* from the peak to a kill: a job that grows slowly takes this over a step */
#define SHM_IN_USE_BYTES MIB            /* more than semaphores and the like take */

enum {
    THROTTLED_PERCENT = 95, /* of memory.high. Below it, the kernel's counter rose only as cache was dropped */

    ENFORCED_REQUEST_TIMES = 2, /* a cgroup limit below this many requests stands for the request */
};

static bool has_died_unwarned(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    if (was_warned(&report->facts, report->facts.end.time_us) ||
        (report->cancellation && report->cancellation != CANCELLATION_BY_HAND))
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

struct last_words report_last_words(const struct report *report)
{
    return last_words_of_job(&report->facts, &report->outcome);
}

struct stall report_stall(const struct report *report)
{
    return stall_find(&report->facts, &report->limit, &report->usage);
}

const struct process *failed_on_mappings(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    const struct process *process = outcome->refused ? outcome->refused : outcome->first_failure;
    if (!process || outcome->kill || !ran_out_of_mappings(process))
        return NULL;
    return process == outcome->refused || report_last_words(report).process ? process : NULL;
}

/* gfortran's handler prints every SIGSEGV, on the stack of the thread that took it. If the output has no such line, the
 * kernel found no room there to call the handler. */
const struct process *failed_on_stack(const struct report *report)
{
    const struct process *process = report->outcome.first_failure;
    bool was_silent = process && process->words.process && !process_said(process, PHRASE_FAULT);
    return was_silent && process->signal == SIGSEGV && process->openmp.reports_faults ? process : NULL;
}

static bool is_limit_out_of_sight(const struct report *report)
{
    return report->facts.notes[NOTE_KILLS_UNCOUNTED] && !report->facts.cgroup.cgroup_version;
}

const struct process *killed_out_of_sight(const struct report *report)
{
    const struct process *largest = NULL;
    FOR_EACH (process, &report->facts.processes)
        if (process_is_of_job(process) && (!largest || process->peak_bytes > largest->peak_bytes))
            largest = process;
    bool was_killed = largest && largest->signal == SIGKILL && largest->peak_bytes >= TRIFLE_BYTES &&
                      !was_warned(&report->facts, largest->end_us);
    return was_killed && is_limit_out_of_sight(report) ? largest : NULL;
}

static bool was_killed_while_growing(const struct report *report)
{
    const struct process *process = killed_out_of_sight(report);
    uint64_t before_bytes = process ? usage_at(&report->usage, excess(process->end_us, STILL_RISING_US)) : 0;
    return process && report->peak.time_us + STILL_RISING_US >= process->end_us &&
           report->peak.bytes > before_bytes + MIB;
}

/* The verdict that the signs of a shortage give; VERDICT_FAILED where there are none. The kernel's word comes first,
 * then the program's, and then what is inferred. */
static enum verdict shortage_of(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    if (outcome->kill)
        return outcome->kill->suspect ? VERDICT_PROBABLY_KILLED : VERDICT_KILLED;
    if (failed_on_mappings(report))
        return VERDICT_MAPPINGS;
    if (outcome->refused)
        return VERDICT_REFUSED;
    if (outcome->is_running || outcome->has_unseen_end)
        return VERDICT_FAILED;
    const struct phrase *phrase = report_last_words(report).phrase;
    if (phrase && phrase->kind != PHRASE_THREAD)
        return phrase->kind == PHRASE_GPU          ? VERDICT_GPU_MEMORY
               : phrase->kind == PHRASE_ALLOCATION ? VERDICT_SAID_SO
                                                   : VERDICT_OWN_LIMIT;
    if (failed_on_stack(report))
        return VERDICT_STACK_OVERFLOW;
    if (report->early_signal.has_ended_it && outcome->kind != OUTCOME_COMPLETED)
        return VERDICT_STOPPED_EARLY;
    bool is_cut_off = outcome->kind == OUTCOME_UNKNOWN;
    if (is_cut_off && scheduler_kill_bytes(report))
        return VERDICT_OVER_REQUEST;
    bool ends_at_limit = is_cut_off && report->crossing.is_found && report->focus == FOCUS_END && !report->facts.damage;
    if (report_stall(report).is_lasting && !report->facts.damage &&
        !(ends_at_limit && report->limit.cgroup.kills_whole_group && has_died_unwarned(report)))
        return VERDICT_STALLED;
    return ends_at_limit || (was_killed_while_growing(report) && !scheduler_kill_bytes(report))
               ? VERDICT_PROBABLY_KILLED
               : VERDICT_FAILED;
}

bool failed_for_memory(const struct report *report)
{
    enum verdict shortage = shortage_of(report);
    return (shortage != VERDICT_FAILED && shortage != VERDICT_GPU_MEMORY) || scheduler_kill_bytes(report) ||
           was_throttled(report) || failed_on_refusal(report) || full_heap_find(report) ||
           report_stall(report).is_found || killed_out_of_sight(report);
}

/* Slurm signals only the batch shell, and when that has ended it kills the rest, the recorder too. */
static enum failure sudden_end(const struct report *report)
{
    if (!is_slurm_job(&report->facts) || report->outcome.is_running || report->outcome.has_unseen_end ||
        report->facts.damage || report_has_hit_limit(report) || !report->outcome.command)
        return FAILURE_NONE;
    return report->limit.cgroup.kills_whole_group ? FAILURE_NONE : FAILURE_STOPPED_FROM_OUTSIDE;
}

enum failure failure_find(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    bool is_what_if = report->limit.source == LIMIT_OPTION;
    if (shortage_of(report) != VERDICT_FAILED || scheduler_kill_bytes(report) || was_throttled(report) ||
        failed_on_refusal(report) || full_heap_find(report) || killed_out_of_sight(report))
        return FAILURE_NONE;
    bool is_near =
        !is_what_if && report->usage.least_headroom_bytes < percent_of(report->limit.bytes, NEAR_LIMIT_PERCENT);
    if (report->cancellation && (is_what_if || !report_has_hit_limit(report)))
        return is_near ? FAILURE_CANCELLED_NEAR_LIMIT : FAILURE_CANCELLED;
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
    if (report_last_words(report).process && !report_last_words(report).process->failed_thread.error)
        return FAILURE_THREAD;
    /* Slurm's request stands in for a limit that cannot be seen. */
    if (is_limit_out_of_sight(report) && !report->facts.job.request_bytes && !is_what_if)
        return FAILURE_OUT_OF_SIGHT;
    return is_near ? FAILURE_NEAR_LIMIT : FAILURE_NOT_MEMORY;
}

enum verdict verdict_find(const struct report *report)
{
    enum verdict shortage = shortage_of(report);
    if (shortage != VERDICT_FAILED)
        return shortage;
    if (report->outcome.kind == OUTCOME_UNKNOWN && report->failure != FAILURE_CANCELLED &&
        report->failure != FAILURE_CANCELLED_NEAR_LIMIT)
        return report->outcome.is_running       ? VERDICT_RUNNING
               : report->outcome.has_unseen_end ? VERDICT_ENDED
                                                : VERDICT_INCOMPLETE;
    if (report->usage.is_over_limit && limit_is_unenforced(&report->limit))
        return VERDICT_OVER_LIMIT;
    if (report->outcome.kind == OUTCOME_COMPLETED)
        return VERDICT_COMPLETED;
    return report->failure == FAILURE_NOT_MEMORY || report->failure == FAILURE_CANCELLED ? VERDICT_NOT_MEMORY
                                                                                         : VERDICT_FAILED;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_KILLED] = "killed",
        [VERDICT_REFUSED] = "refused",
        [VERDICT_PROBABLY_KILLED] = "probably_killed",
        [VERDICT_SAID_SO] = "reported",
        [VERDICT_OWN_LIMIT] = "own_limit",
        [VERDICT_GPU_MEMORY] = "gpu_memory",
        [VERDICT_MAPPINGS] = "too_many_mappings",
        [VERDICT_STACK_OVERFLOW] = "stack_overflow",
        [VERDICT_STALLED] = "stalled",
        [VERDICT_OVER_REQUEST] = "over_request",
        [VERDICT_OVER_LIMIT] = "over_limit",
        [VERDICT_STOPPED_EARLY] = "stopped_early",
        [VERDICT_NOT_MEMORY] = "not_memory",
        [VERDICT_FAILED] = "failed",
        [VERDICT_COMPLETED] = "completed",
        [VERDICT_RUNNING] = "running",
        [VERDICT_INCOMPLETE] = "incomplete",
        [VERDICT_ENDED] = "ended",
    };
    return names[verdict];
}
