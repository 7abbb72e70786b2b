#include "findings.h"

#include <signal.h>

#include "signal_names.h"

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
        signal->signal == process->signal ? "It" : keep_format("Before that, %s", signal_name(signal->signal));
    uint64_t unix_s = (report->facts.header.start_unix_us + signal->time_us) / SECOND_US,
             end_unix_s = report->facts.job.end_unix_s;
    if (end_unix_s && unix_s + 90 >= end_unix_s && (starts_with(signal->sender, "slurm") || !*signal->sender))
        return keep_format(" %s came at the job's time limit: ask for more --time.", what);
    if (starts_with(signal->sender, "slurm"))
        return keep_format(" %s came from %s: Slurm sends it for scancel, the time limit or preemption.", what,
                           signal->sender);
    if (!signal->sender_pid)
        return keep_format(" %s came from the terminal or the kernel.", what);
    return keep_format(" %s came from %s (pid %" PRIu64 ").", what, *signal->sender ? signal->sender : "a process",
                       signal->sender_pid);
}

void find_not_memory(struct report *report)
{
    const struct process *first = report->ending.first_failure;
    bool has_failed = report->ending.outcome == OUTCOME_FAILED || report->ending.outcome == OUTCOME_SIGNALED;
    if (!has_failed || report->findings.count || report->ending.outside_victim ||
        (report->course.is_over_limit && report->terms.source != SOURCE_OPTION))
        return;
    const char *failure = keep_format("%s (pid %" PRIu64 ") failed first, %s.%s", process_program(first), first->pid,
                                      describe_end(first), origin_of(report, first));
    uint64_t headroom_bytes = report->course.least_headroom_bytes, limit_bytes = report->terms.limit_bytes;
    if (first->signal == SIGBUS && ledger_kind_bytes(&report->ledger, KIND_SHARED_MEMORY) >= MIB)
        finding_add(report, "shared-memory", RANK_VERDICT, 0,
                    "%s A process gets SIGBUS when /dev/shm is full, whatever the job's limit: check its size with df "
                    "/dev/shm.",
                    failure);
    else if (report->terms.source == SOURCE_OPTION)
        finding_add(report, "not-memory", RANK_VERDICT, 0,
                    "Nothing points to host memory: no allocation was refused, and no OOM kill was counted. %s",
                    failure);
    else if (headroom_bytes < limit_bytes / 50)
        finding_add(report, "near-limit", RANK_VERDICT, 0,
                    "No OOM kill was counted, but headroom fell to %s of %s, so memory cannot be ruled out. %s",
                    SIZE(headroom_bytes), SIZE(limit_bytes), failure);
    else
        finding_add(report, "not-memory", RANK_VERDICT, 0,
                    "Nothing points to host memory: headroom never fell below %s of %s, no allocation was refused, and "
                    "no OOM kill was counted. %s",
                    SIZE(headroom_bytes), SIZE(limit_bytes), failure);
}
