#include "findings/finders.h"

#include <signal.h>

#include "base/signal_names.h"
#include "explain/verdict.h"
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

static const char *refusals_of(const struct report *report)
{
    const struct facts *facts = &report->facts;
    if (report->outcome.first_failure->failed_huge_pages.is_of_huge_pages &&
        facts->largest_refused_bytes < SMALL_REFUSAL_BYTES)
        return "no ordinary allocation was refused";
    return facts->largest_refused_bytes < SMALL_REFUSAL_BYTES
               ? "no allocation was refused"
               : intern_format("the job went on after it was refused %s", SIZE(facts->largest_refused_bytes));
}

/* What the failure could still have to do with memory, or what else it was. */
static const char *hint_for(const struct process *process)
{
    if (process->failed_thread.error)
        return " It could not start a thread, as it had reached a limit on their number: see ulimit -u.";
    if (process->failed_huge_pages.is_of_huge_pages)
        return intern_format(" It could not get %s of huge pages. They come from a pool that administrators set "
                             "aside, and a larger --mem does not help: see HugePages_Free in /proc/meminfo.",
                             SIZE(process->failed_huge_pages.size));
    if (process->signal == SIGSEGV && process->openmp.process)
        return intern_format(" If it has large local arrays or recurses deeply, raise ulimit -s, and OMP_STACKSIZE for "
                             "its OpenMP workers, which had %s each.",
                             SIZE(process->openmp.stack_bytes));
    if (process->signal == SIGSEGV)
        return " If it has large local arrays or recurses deeply, raise ulimit -s.";
    if (process_shortage_phrase(process))
        return intern_format(" Its output has %s, but it went on after that.", process_shortage_phrase(process)->said);
    bool gave_up = !process_was_signaled(process) || process->signal == SIGABRT;
    return gave_up && !process->words.process
               ? " Its own message was not in a file that memtrace could read: see whether that names a limit of its "
                 "own, or the GPU's memory."
               : "";
}

static const char *first_failure_of(const struct report *report)
{
    const struct process *first = report->outcome.first_failure;
    return intern_format("%s (pid %" PRIu64 ") failed first, %s.%s%s%s", process_program(first), first->pid,
                         process_end_phrase(first), origin_of(report, first), hint_for(first),
                         report->facts.job.nodes > 1 ? " That is for this node: the others have their own traces."
                                                     : "");
}

static const char *cancellation_sentence(const struct report *report)
{
    static const char *const sentences[] = {
        [CANCELLATION_TIME_LIMIT] = "Slurm ended the job at its time limit: ask for more --time.",
        [CANCELLATION_BY_HAND] = "The job was cancelled, as by scancel. sacct -o state%30 says by whom.",
        [CANCELLATION_PREEMPTED] = "Slurm preempted the job, to make room for another.",
        [CANCELLATION_REQUEUED] = "Slurm ended this attempt to requeue the job.",
        [CANCELLATION_NODE_FAILURE] = "Slurm ended the job because one of its nodes failed.",
    };
    const struct signal_record *signal = signal_that_came(report, SIGTERM);
    return signal && *signal->sender ? intern_format("%s %s came from %s.", sentences[report->cancellation],
                                                     signal_name(signal->signal), signal->sender)
                                     : sentences[report->cancellation];
}

void find_not_memory(const struct report *report, finding_list *found)
{
    const char *headroom =
        intern_format("%s of %s", SIZE(report->usage.least_headroom_bytes), SIZE(report->limit.bytes));
    const struct process *launcher = failed_launcher(report);
    switch (report->failure) {
    case FAILURE_NONE:
    case FAILURE_THREAD:
        break;
    case FAILURE_CANCELLED:
        finding_add(found, FINDING_NOT_MEMORY, FINDING_RANK_VERDICT, 0,
                    "%s No OOM kill was counted, and headroom never fell below %s.", cancellation_sentence(report),
                    headroom);
        break;
    case FAILURE_CANCELLED_NEAR_LIMIT:
        finding_add(found, FINDING_NEAR_LIMIT, FINDING_RANK_VERDICT, 0,
                    "%s No OOM kill was counted, but headroom fell to %s, which may have slowed the job.",
                    cancellation_sentence(report), headroom);
        break;
    case FAILURE_STOPPED_FROM_OUTSIDE:
        finding_add(
            found, FINDING_STOPPED_FROM_OUTSIDE, FINDING_RANK_VERDICT, 0,
            "Until the trace stops, no OOM kill was counted, and headroom never fell below %s. Slurm ends a trace this "
            "way at scancel, the time limit or preemption, and so does a node's failure: sacct -j %s says which.",
            headroom, report->facts.job.job_id);
        break;
    case FAILURE_ELSEWHERE:
        finding_add(found, FINDING_FAILED_ELSEWHERE, FINDING_RANK_VERDICT, 0,
                    "%s ended %s, and not all of its tasks are in this trace. Give memtrace-report all the traces of "
                    "the job; if there are no others, put memtrace after %s.",
                    process_program(launcher), process_end_phrase(launcher), process_program(launcher));
        break;
    case FAILURE_SHM_FULL:
        finding_add(found, FINDING_SHARED_MEMORY, FINDING_RANK_VERDICT, 0,
                    "%s A process gets SIGBUS when /dev/shm is full, whatever the job's limit: check its size with df "
                    "/dev/shm.",
                    first_failure_of(report));
        break;
    case FAILURE_NEAR_LIMIT:
        finding_add(found, FINDING_NEAR_LIMIT, FINDING_RANK_VERDICT, 0,
                    "No OOM kill was counted, but headroom fell to %s, so memory cannot be ruled out. %s", headroom,
                    first_failure_of(report));
        break;
    case FAILURE_OUT_OF_SIGHT:
        finding_add(found, FINDING_LIMIT_OUT_OF_SIGHT, FINDING_RANK_VERDICT, 0,
                    "The job could not see its cgroup, so it is not known how near its limit it came, and memory "
                    "cannot be ruled out. %s",
                    first_failure_of(report));
        break;
    case FAILURE_NOT_MEMORY:
        finding_add(
            found, FINDING_NOT_MEMORY, FINDING_RANK_VERDICT, 0, "Nothing points to host memory: %s%s, and %s. %s",
            report->limit.source == LIMIT_OPTION ? "" : intern_format("headroom never fell below %s, ", headroom),
            refusals_of(report),
            report->facts.notes[NOTE_KILLS_UNCOUNTED] ? "no process was killed at a limit" : "no OOM kill was counted",
            first_failure_of(report));
        break;
    }
}
