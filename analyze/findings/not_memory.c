#include "findings/findings.h"

#include <signal.h>

#include "base/signal_names.h"
#include "run/request.h"

static const struct signal_record *signal_that_came(const struct report *report, uint64_t number)
{
    const struct signal_record *found = NULL;
    FOR_EACH (signal, &report->facts.signals)
        if (signal->signal == number || (!found && (signal->signal == SIGTERM || signal->signal == SIGINT)))
            found = signal;
    return found;
}

static const char *origin_of(const struct report *report, const struct process *process)
{
    const struct signal_record *signal = signal_that_came(report, process->signal);
    if (!signal || signal->time_us > process->end_us + SECOND_US)
        return "";
    const char *what =
        signal->signal == process->signal ? "It" : intern_format("Before that, %s", signal_name(signal->signal));
    bool is_from_slurm = starts_with(signal->sender, "slurmstepd") || starts_with(signal->sender, "slurmd");
    if (request_ran_out_at(&report->facts, signal->time_us) && (is_from_slurm || !*signal->sender))
        return intern_format(" %s came at the job's time limit: ask for more --time.", what);
    if (is_from_slurm)
        return intern_format(
            " %s came from %s: Slurm sends it for scancel, the time limit, preemption, --signal or a failed task.",
            what, signal->sender);
    if (!signal->sender_pid)
        return intern_format(" %s came from the terminal or the kernel.", what);
    return intern_format(" %s came from %s (pid %" PRIu64 ").", what, *signal->sender ? signal->sender : "a process",
                         signal->sender_pid);
}

/* Slurm signals only the batch shell, and when that has ended it kills the rest, the recorder too. */
static void explain_sudden_end(struct report *report)
{
    const struct usage_series *usage = &report->usage;
    if (!is_slurm_job(report) || report->outcome.is_running || report->facts.damage || report->findings.count ||
        report_has_hit_limit(report) || !report->outcome.command)
        return;
    const char *headroom = intern_format("headroom never fell below %s of %s", SIZE(usage->least_headroom_bytes),
                                         SIZE(report->limit.bytes));
    if (request_ran_out_at(&report->facts, report->facts.end.time_us))
        finding_add(report, "not-memory", FINDING_RANK_VERDICT, 0,
                    "The trace stops at the job's time limit: ask for more --time. No OOM kill was counted, and %s.",
                    headroom);
    else if (!report->limit.cgroup.kills_whole_group)
        finding_add(report, "stopped-from-outside", FINDING_RANK_VERDICT, 0,
                    "Until the trace stops, no OOM kill was counted, and %s. Slurm ends a trace this way at scancel, "
                    "the time limit or preemption, and so does a node's failure: sacct -j %s says which.",
                    headroom, report->facts.job.job_id);
}

/* This trace cannot clear the memory of tasks that it has not seen. */
static bool points_to_other_traces(struct report *report)
{
    FOR_EACH (process, &report->facts.processes) {
        if (!process_has_failed(process) || !starts_tasks_elsewhere(&report->facts, process))
            continue;
        finding_add(report, "failed-elsewhere", FINDING_RANK_VERDICT, 0,
                    "%s ended %s, and not all of its tasks are in this trace. Give memtrace-report all the traces of "
                    "the job; if there are no others, put memtrace after %s.",
                    process_program(process), process_end_phrase(process), process_program(process));
        return true;
    }
    return false;
}

/* Small refusals are mostly probes for huge pages. */
static const char *refusals_of(const struct facts *facts)
{
    return facts->largest_refused_bytes < 16 * MIB
               ? "no allocation was refused"
               : intern_format("the job went on after it was refused %s", SIZE(facts->largest_refused_bytes));
}

void find_not_memory(struct report *report)
{
    if (report->outcome.kind == OUTCOME_UNKNOWN)
        explain_sudden_end(report);
    const struct process *first = report->outcome.first_failure;
    bool has_failed = report->outcome.kind == OUTCOME_FAILED || report->outcome.kind == OUTCOME_SIGNALED;
    if (!has_failed || report->findings.count || report->outcome.outside_victim ||
        (report->usage.is_over_limit && report->limit.source != LIMIT_OPTION) || points_to_other_traces(report))
        return;
    const char *failure = intern_format(
        "%s (pid %" PRIu64 ") failed first, %s.%s%s%s", process_program(first), first->pid, process_end_phrase(first),
        origin_of(report, first),
        first->signal == SIGSEGV ? " If it has large local arrays or recurses deeply, raise ulimit -s." : "",
        report->facts.job.nodes > 1 ? " That is for this node: the others have their own traces." : "");
    uint64_t headroom_bytes = report->usage.least_headroom_bytes, limit_bytes = report->limit.bytes;
    if (first->signal == SIGBUS && ledger_kind_bytes(&report->ledger, KIND_SHARED_MEMORY) >= MIB)
        finding_add(report, "shared-memory", FINDING_RANK_VERDICT, 0,
                    "%s A process gets SIGBUS when /dev/shm is full, whatever the job's limit: check its size with df "
                    "/dev/shm.",
                    failure);
    else if (report->limit.source == LIMIT_OPTION)
        finding_add(report, "not-memory", FINDING_RANK_VERDICT, 0,
                    "Nothing points to host memory: %s, and no OOM kill was counted. %s", refusals_of(&report->facts),
                    failure);
    else if (headroom_bytes < limit_bytes / 50)
        finding_add(report, "near-limit", FINDING_RANK_VERDICT, 0,
                    "No OOM kill was counted, but headroom fell to %s of %s, so memory cannot be ruled out. %s",
                    SIZE(headroom_bytes), SIZE(limit_bytes), failure);
    else
        finding_add(report, "not-memory", FINDING_RANK_VERDICT, 0,
                    "Nothing points to host memory: headroom never fell below %s of %s, %s, and "
                    "no OOM kill was counted. %s",
                    SIZE(headroom_bytes), SIZE(limit_bytes), refusals_of(&report->facts), failure);
}
