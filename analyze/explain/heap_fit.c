#include "explain/heap_fit.h"

#include <signal.h>

#include "run/heap_flags.h"
#include "run/last_words.h"

/* Shares of the limit. A runtime needs room beside its heap, and a kill shows that it did not have enough. */
enum { TOO_HIGH_PERCENT = 90, TOO_HIGH_IF_KILLED_PERCENT = 70, TOO_HIGH_BY_DEFAULT_PERCENT = 75 };

enum { FULL_PERCENT = 90 }; /* of the heap: collectors keep a part of it empty */

enum {
    LEAST_ROOM_PERCENT = 10, /* of the limit: a smaller heap would be no use */
    RAN_BESIDE_PERCENT = 6,  /* a process that held less than this share of the others' ran at another time */
};

/* These size themselves from the node's RAM when they are told nothing and do not see the limit. */
static struct oversized_heap find_default(const struct report *report)
{
    const struct process *process =
        report->crossing.is_found ? report_process(report, report->crossing.share.pid) : NULL;
    if (!process || !heap_default_flag(process) || heap_flag_of(process, 0).text)
        return (struct oversized_heap){0};
    uint64_t bytes = 0;
    FOR_EACH (share, &report->ledger.shares)
        bytes = share->pid == process->pid ? max_u64(bytes, share->requested_bytes) : bytes;
    return (struct oversized_heap){
        bytes >= percent_of(report->limit.bytes, TOO_HIGH_BY_DEFAULT_PERCENT) ? process : NULL, HEAP_FROM_NODE, bytes};
}

struct oversized_heap oversized_heap_find(const struct report *report)
{
    if (limit_is_address_space(&report->limit))
        return (struct oversized_heap){0};
    FOR_EACH (process, &report->facts.processes) {
        if (!process_is_of_job(process))
            continue;
        struct heap_flag flag = heap_flag_of(process, report->facts.header.node_ram_bytes);
        uint64_t bytes = scale(flag.bytes, flag.copies, 1);
        if (bytes && bytes >= percent_of(report->limit.bytes,
                                         process->is_victim ? TOO_HIGH_IF_KILLED_PERCENT : TOO_HIGH_PERCENT))
            return (struct oversized_heap){process, HEAP_FROM_FLAG, bytes};
        const char *percentage = process->is_victim ? heap_java_percentage(process) : NULL;
        if (percentage && strtoull(percentage, NULL, 10) >= TOO_HIGH_IF_KILLED_PERCENT)
            return (struct oversized_heap){process, HEAP_FROM_PERCENTAGE, 0};
    }
    return find_default(report);
}

/* With a full heap, Java exits with an error and Node aborts. */
static bool ended_as_if_full(const struct process *process)
{
    enum { SHELL_SIGNAL_STATUS = 128 };
    return process_runs(process, "java") ? process->exit_code && process->exit_code < SHELL_SIGNAL_STATUS
                                         : process->signal == SIGABRT;
}

const struct process *full_heap_find(const struct report *report)
{
    if (report->outcome.kind != OUTCOME_FAILED && report->outcome.kind != OUTCOME_SIGNALED)
        return NULL;
    struct last_words words = last_words_of_job(&report->facts, &report->outcome);
    if (words.process)
        return words.phrase->kind == PHRASE_HEAP_FULL ? words.process : NULL;
    FOR_EACH (process, &report->facts.processes) {
        uint64_t heap_bytes = process_is_of_job(process) ? heap_most_bytes(process, &report->facts) : 0;
        if (heap_bytes && ended_as_if_full(process) && !process_said(process, PHRASE_OTHER_ERROR) &&
            process->peak_bytes >= percent_of(heap_bytes, FULL_PERCENT))
            return process;
    }
    return NULL;
}

uint64_t heap_room_bytes(const struct report *report, const struct process *process)
{
    uint64_t own_bytes = 0, other_bytes = 0, limit_bytes = report->limit.bytes;
    FOR_EACH (share, &report->ledger.shares)
        *(share->pid == process->pid || !share->pid ? &own_bytes : &other_bytes) += share->resident_bytes;
    bool ran_beside_them = own_bytes >= percent_of(other_bytes, RAN_BESIDE_PERCENT);
    return ran_beside_them ? max_u64(excess(limit_bytes, other_bytes), percent_of(limit_bytes, LEAST_ROOM_PERCENT))
                           : limit_bytes;
}
