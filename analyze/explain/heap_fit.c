#include "explain/heap_fit.h"

#include <signal.h>

#include "run/heap_flags.h"
#include "run/last_words.h"

/* Shares of the limit. A runtime needs room beside its heap, and a kill shows that it did not have enough. */
enum { TOO_HIGH_PERCENT = 90, TOO_HIGH_IF_KILLED_PERCENT = 70, TOO_HIGH_BY_DEFAULT_PERCENT = 75 };

enum { FULL_PERCENT = 90 }; /* of the heap: collectors keep a part of it empty */

enum {
    USED_PERCENT = 20,       /* of the job's memory: to halve less than this would not have saved the job */
    LEAST_ROOM_PERCENT = 10, /* of the limit: a smaller heap would be no use */
    RAN_BESIDE_PERCENT = 6,  /* a process that held less than this share of the others' ran at another time */
};

/* What a lower setting could free: all that the process holds, or of a runtime its collected heap. */
static uint64_t governed_bytes(const struct report *report, const struct process *process)
{
    uint64_t bytes = 0, collected_bytes = 0;
    FOR_EACH (share, &report->ledger.shares) {
        if (share->pid != process->pid)
            continue;
        bytes += share->resident_bytes;
        if (share->subject == SUBJECT_POOL && holder_has_trait(share, &report->facts.processes, TRAIT_GARBAGE))
            collected_bytes += share->resident_bytes;
    }
    return collected_bytes && heap_most_bytes(process, &report->facts) ? collected_bytes : bytes;
}

/* A setting is only an upper bound. One that was hardly used did not cause the kill, and a default is no mistake. */
static bool was_used(const struct report *report, const struct process *process, bool is_default)
{
    if (!report_kill_is_at_limit(report))
        return !is_default || process->peak_bytes >= percent_of(report->limit.bytes, USED_PERCENT);
    return governed_bytes(report, process) >= percent_of(report->ledger.bytes, USED_PERCENT);
}

uint64_t heap_allowed_bytes(const struct report *report, const struct process *process)
{
    struct heap_flag flag = heap_flag_of(process, report->facts.header.node_ram_bytes);
    return flag.text ? scale(flag.bytes, flag.copies, 1) : heap_most_bytes(process, &report->facts);
}

/* Programs that ran side by side, and were each sized as if it had the limit to itself. */
static struct oversized_heap find_several(const struct report *report)
{
    struct oversized_heap heap = {.origin = HEAP_FROM_SEVERAL};
    uint64_t largest_bytes = 0, held_bytes = 0;
    bool has_victim = false;
    struct table held = TABLE_OF(uint64_t);
    FOR_EACH (share, &report->ledger.shares)
        if (share->pid)
            *(uint64_t *)table_at(&held, share->pid) += share->resident_bytes;
    FOR_EACH (process, &report->facts.processes) {
        const uint64_t *own_bytes = process->pid ? table_find(&held, process->pid) : NULL;
        uint64_t bytes =
            own_bytes && report_process(report, process->pid) == process ? heap_allowed_bytes(report, process) : 0;
        if (!bytes ||
            governed_bytes(report, process) < percent_of(min_u64(bytes, report->ledger.bytes), NOTABLE_PERCENT))
            continue;
        heap.count++;
        heap.origin = heap_percent_of_limit(process, &report->facts) ? HEAP_FROM_SEVERAL_SHARES : heap.origin;
        has_victim |= process->is_victim;
        heap.bytes += min_u64(bytes, UNBOUNDED_ROOM_BYTES);
        held_bytes += *own_bytes;
        heap.process = bytes > largest_bytes ? process : heap.process;
        largest_bytes = max_u64(largest_bytes, bytes);
    }
    table_free(&held);
    heap.room_bytes = excess(report->limit.bytes, excess(report->ledger.bytes, held_bytes));
    bool is_cause =
        heap.count > 1 && held_bytes >= percent_of(report->ledger.bytes, MOST_PERCENT) &&
        heap.bytes >= percent_of(report->limit.bytes, has_victim ? TOO_HIGH_IF_KILLED_PERCENT : TOO_HIGH_PERCENT);
    return is_cause ? heap : (struct oversized_heap){0};
}

/* These size themselves from the node's RAM when they are told nothing and do not see the limit. */
static struct oversized_heap find_default(const struct report *report)
{
    uint64_t pid = report->crossing.share.pid;
    if (!pid && report->ledger.shares.count) /* the last straw was the kernel's, or a file's */
        pid = report->ledger.shares.items->pid;
    const struct process *process = report->crossing.is_found ? report_process(report, pid) : NULL;
    if (!process || !heap_flag_of(process, 0).follows_node)
        return (struct oversized_heap){0};
    uint64_t known_bytes = heap_most_bytes(process, &report->facts), bytes = known_bytes;
    FOR_EACH (share, &report->ledger.shares)
        bytes = !known_bytes && share->pid == process->pid ? max_u64(bytes, share->requested_bytes) : bytes;
    bool is_cause =
        bytes >= percent_of(report->limit.bytes, TOO_HIGH_BY_DEFAULT_PERCENT) &&
        (!known_bytes || (was_used(report, process, true) && !heap_percent_of_limit(process, &report->facts)));
    return (struct oversized_heap){is_cause ? process : NULL, HEAP_FROM_NODE, .bytes = bytes};
}

static struct oversized_heap find_one(const struct report *report)
{
    FOR_EACH (process, &report->facts.processes) {
        if (!process_is_of_job(process))
            continue;
        struct heap_flag flag = heap_flag_of(process, report->facts.header.node_ram_bytes);
        uint64_t bytes = scale(flag.bytes, flag.copies, 1);
        if (bytes &&
            bytes >=
                percent_of(report->limit.bytes, process->is_victim ? TOO_HIGH_IF_KILLED_PERCENT : TOO_HIGH_PERCENT) &&
            was_used(report, process, flag.is_default))
            return (struct oversized_heap){process, HEAP_FROM_FLAG, .bytes = bytes};
        const char *percentage = process->is_victim ? heap_java_percentage(process) : NULL;
        if (percentage && heap_percent_of_limit(process, &report->facts) &&
            strtoull(percentage, NULL, 10) >= TOO_HIGH_IF_KILLED_PERCENT && was_used(report, process, false))
            return (struct oversized_heap){process, .origin = HEAP_FROM_PERCENTAGE};
    }
    return find_default(report);
}

struct oversized_heap oversized_heap_find(const struct report *report)
{
    if (limit_is_address_space(&report->limit))
        return (struct oversized_heap){0};
    struct oversized_heap heap = report_kill_is_at_limit(report) ? find_several(report) : (struct oversized_heap){0};
    if (heap.process)
        return heap;
    heap = find_one(report);
    if (!heap.process)
        return heap;
    uint64_t outside_bytes =
        excess(ledger_process_bytes(&report->ledger, heap.process->pid), governed_bytes(report, heap.process));
    heap.room_bytes = max_u64(excess(heap_room_bytes(report, heap.process), outside_bytes),
                              percent_of(report->limit.bytes, LEAST_ROOM_PERCENT));
    return heap;
}

/* With a full heap, Java exits with an error and Node aborts. */
static bool ended_as_if_full(const struct process *process)
{
    enum { SHELL_SIGNAL_STATUS = 128 };
    return process_runs(process, "java") ? process->exit_code && process->exit_code < SHELL_SIGNAL_STATUS
                                         : process_runs(process, "node") && process->signal == SIGABRT;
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
