#include "explain/advice.h"

#include "run/heap_flags.h"

enum {
    MARGIN_PERCENT = 10, /* like runs differ by less */
    KILL_MARGIN_PERCENT =
        25,           /* a job that was killed just above its limit would most likely be killed again at a tenth more */
    FEW_MAPPINGS = 4, /* in a process; more from one line are an allocator's */
    RESERVE_TIMES = 64, /* a mapping this much larger than what is in RAM is address space that was set aside */
};

/* Up to a figure that people would type. */
static uint64_t rounded(uint64_t bytes)
{
    uint64_t step = bytes <= 1000 * MIB   ? 50 * MIB
                    : bytes <= 4000 * MIB ? 100 * MIB
                    : bytes <= 8000 * MIB ? 500 * MIB
                    : bytes <= 100 * GIB  ? GIB
                                          : 10 * GIB;
    return round_up(min_u64(bytes, UINT64_MAX / 2), step);
}

uint64_t advice_with_margin(uint64_t need_bytes)
{
    need_bytes = min_u64(need_bytes, UINT64_MAX / 4);
    return rounded(need_bytes + max_u64(percent_of(need_bytes, MARGIN_PERCENT), TRIFLE_BYTES));
}

/* A program fills what it asks for. A runtime's or an allocator's mapping is only a reserve. */
static bool will_be_filled(const struct holder *holder)
{
    if (holder->room_bytes == UNBOUNDED_ROOM_BYTES || holder->kind == KIND_COPY_ON_WRITE)
        return false;
    const struct frame *caller = holder->stack ? holder->stack->frames : NULL;
    return holder->kind != KIND_MMAP ||
           (caller && !frame_is_python(caller) && (frame_is_own(caller) || caller->rank == FRAME_RANK_PROGRAM) &&
            holder->blocks <= FEW_MAPPINGS * (holder->processes + 1) &&
            holder->requested_bytes < RESERVE_TIMES * holder->resident_bytes);
}

/* A vector that doubles fills half of its new block, and then frees the old one. */
static uint64_t spare_capacity_bytes(const struct crossing *crossing)
{
    const struct stack *stack = crossing->holder.stack;
    for (size_t i = 0; stack && i < stack->count; i++)
        if (stack->frames[i].function && starts_with(stack->frames[i].function, "std::vector::_M_realloc_"))
            return crossing->block_bytes / 2;
    return 0;
}

static uint64_t outstanding_bytes(const struct crossing *crossing)
{
    const struct holder *holder = &crossing->holder;
    if (crossing->is_refusal)
        return min_u64(crossing->block_bytes, UINT64_MAX / 4);
    if (holder->kind == KIND_SHARED_MEMORY)
        return excess(holder->requested_bytes, holder->resident_bytes);
    return crossing->is_found && will_be_filled(holder) ? excess(holder->room_bytes, spare_capacity_bytes(crossing))
                                                        : 0;
}

const struct crossing *advice_later_stop(const struct report *report)
{
    const struct crossing *neediest = NULL;
    uint64_t first_bytes = outstanding_bytes(&report->stop);
    uint64_t most_bytes = first_bytes + percent_of(report->ledger.bytes + first_bytes, MARGIN_PERCENT);
    FOR_EACH (stop, &report->later_stops) {
        if (outstanding_bytes(stop) > most_bytes) {
            neediest = stop;
            most_bytes = outstanding_bytes(stop);
        }
    }
    return neediest;
}

const struct process *advice_sizing_runtime(const struct report *report)
{
    const struct process *largest = NULL;
    FOR_EACH (process, &report->facts.processes)
        if (report->outcome.kind == OUTCOME_COMPLETED && process_is_of_job(process) &&
            (!largest || process->peak_bytes > largest->peak_bytes) && heap_percent_of_limit(process) &&
            heap_most_bytes(process, &report->facts))
            largest = process;
    return largest;
}

/* The limit under which a runtime gives itself the heap that it had; no more than the one under which it did. */
static uint64_t limit_for_same_heap(const struct report *report)
{
    const struct process *runtime = advice_sizing_runtime(report);
    uint64_t limit_bytes = heap_visible_limit_bytes(&report->facts);
    return runtime ? min_u64(rounded(scale(runtime->peak_bytes, 100, heap_percent_of_limit(runtime))), limit_bytes) : 0;
}

struct advice advice_derive(const struct report *report)
{
    bool is_complete = report->outcome.kind == OUTCOME_COMPLETED;
    if (report->growth.is_found && !is_complete)
        return (struct advice){.endless = growth_label(&report->growth)};
    const struct crossing *crossing = report->limit.source == LIMIT_OPTION ? &report->stop : &report->crossing;
    crossing = advice_later_stop(report) ? advice_later_stop(report) : crossing;
    bool is_address_space = limit_is_address_space(&report->limit),
         was_stopped = report->focus != FOCUS_PEAK && crossing->is_found;
    uint64_t need_bytes = is_address_space ? holders_resident_bytes(&report->peak.shares) : report->peak.bytes;
    if (was_stopped)
        need_bytes =
            max_u64(need_bytes, (is_address_space ? need_bytes : report->ledger.bytes) + outstanding_bytes(crossing));
    need_bytes += report->peak.swap_bytes;
    if (!need_bytes)
        return (struct advice){0};

    bool was_killed =
        report->outcome.kill || (was_stopped && report->outcome.kind == OUTCOME_UNKNOWN && !report->outcome.is_running);
    uint64_t least_bytes =
        was_killed ? rounded(percent_of(report->peak.bytes, 100 + KILL_MARGIN_PERCENT)) : limit_for_same_heap(report);
    return (struct advice){max_u64(advice_with_margin(need_bytes), least_bytes), need_bytes, !is_complete, NULL};
}
