#include "explain/advice.h"

#include "base/intern.h"
#include "explain/call.h"
#include "explain/crew.h"
#include "explain/heap_fit.h"
#include "explain/loading.h"
#include "explain/verdict.h"
#include "ledger/partial_use.h"
#include "run/heap_flags.h"

#define LEAST_OVERHEAD_BYTES (128 * MIB) /* what a small JVM takes beside its heap */

enum {
    MARGIN_PERCENT = 10,            /* like runs differ by less */
    REQUEST_MARGIN_PERCENT = 15,    /* a job goes on after its block is full */
    PROJECTION_MARGIN_PERCENT = 25, /* the rest of a file, or a worker's next task, is not just like the last */
    UNKNOWN_TIMES = 2,
    THIN_WRAPPER_FRAMES = 1, /* numpy.ones is Python, and still makes only its result */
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

static uint64_t with_margin(uint64_t need_bytes, uint64_t percent)
{
    need_bytes = min_u64(need_bytes, UINT64_MAX / 4);
    return rounded(need_bytes + max_u64(percent_of(need_bytes, percent), TRIFLE_BYTES));
}

uint64_t advice_with_margin(uint64_t need_bytes)
{
    return with_margin(need_bytes, MARGIN_PERCENT);
}

uint64_t advice_larger_heap(uint64_t heap_bytes)
{
    return advice_with_margin(UNKNOWN_TIMES * min_u64(heap_bytes, UINT64_MAX / 4));
}

const char *basis_name(enum basis basis)
{
    static const char *const names[] = {[BASIS_MEASURED] = "measured",
                                        [BASIS_REQUEST] = "request",
                                        [BASIS_PROJECTION] = "projection",
                                        [BASIS_GUESS] = "guess"};
    return names[basis];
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

/* Of so many bytes that are unwritten. */
static uint64_t likely_part(const struct report *report, const struct holder *holder, uint64_t bytes)
{
    uint64_t used_bytes = partial_use_bytes(&report->timeline, holder);
    return used_bytes ? min_u64(bytes, excess(used_bytes, holder->resident_bytes)) : bytes;
}

static uint64_t outstanding_bytes(const struct report *report, const struct crossing *crossing)
{
    const struct holder *holder = &crossing->holder;
    if (crossing->is_refusal)
        return min_u64(crossing->block_bytes, UINT64_MAX / 4);
    /* A pin is in RAM as a whole, whatever the parts that back it have asked for. */
    if (holder->kind == KIND_SHARED_MEMORY || holder->kind == KIND_PINNED)
        return likely_part(report, holder, excess(holder->requested_bytes, holder->resident_bytes));
    return crossing->is_found && holder_will_be_filled(holder)
               ? likely_part(report, holder, excess(crossing->open_bytes, spare_capacity_bytes(crossing)))
               : 0;
}

const struct process *advice_sizing_runtime(const struct report *report)
{
    const struct process *largest = NULL;
    FOR_EACH (process, &report->facts.processes)
        if (report->outcome.kind == OUTCOME_COMPLETED && process_is_of_job(process) &&
            (!largest || process->peak_bytes > largest->peak_bytes) && heap_percent_of_limit(process, &report->facts) &&
            heap_most_bytes(process, &report->facts))
            largest = process;
    return largest;
}

/* The limit under which a runtime gives itself the heap that it had; no more than the one under which it did. */
static uint64_t limit_for_same_heap(const struct report *report)
{
    const struct process *runtime = advice_sizing_runtime(report);
    uint64_t limit_bytes = heap_visible_limit_bytes(&report->facts);
    return runtime ? min_u64(rounded(scale(runtime->peak_bytes, 100, heap_percent_of_limit(runtime, &report->facts))),
                             limit_bytes)
                   : 0;
}

/* Whether the user's own line asked for this one block. A library's call goes on to ask for more, and so does a loop.
 */
static bool is_lone_block(const struct report *report, const struct crossing *crossing)
{
    const struct holder *row = holders_find(&report->ledger.rows, row_key, row_key(&crossing->holder));
    const struct stack *stack = crossing->holder.stack;
    size_t library_frames = 0, inside_own = 0;
    for (size_t i = 0; stack && i < stack->count; i++) {
        library_frames += frame_is_followed(&stack->frames[i]) && !frame_is_own(&stack->frames[i]) &&
                          stack->frames[i].rank != FRAME_RANK_RUNTIME;
        inside_own = frame_is_own(&stack->frames[i]) ? library_frames : inside_own;
    }
    uint64_t block_bytes = crossing->is_refusal    ? crossing->block_bytes
                           : crossing->block_bytes ? crossing->block_bytes * max_u64(crossing->holder.processes, 1)
                                                   : crossing->holder.requested_bytes;
    return inside_own <= THIN_WRAPPER_FRAMES && !crossing->is_resized && !crossing->holder.during &&
           !partial_use_bytes(&report->timeline, &crossing->holder) &&
           (!row || block_bytes > percent_of(max_u64(row->requested_bytes, row->resident_bytes), MOST_PERCENT));
}

/* A least need, and whether nothing is known to follow it. */
struct bound {
    struct advice advice;
    bool is_whole;
};

static void raise_to(struct bound *bound, struct advice advice, bool is_whole)
{
    if (advice.need_bytes > bound->advice.need_bytes + percent_of(bound->advice.need_bytes, NOISE_PERCENT))
        *bound = (struct bound){advice, is_whole};
}

static void take_blocks(struct bound *bound, const struct report *report, const struct crossing *stop,
                        uint64_t held_bytes)
{
    raise_to(bound,
             (struct advice){.need_bytes = held_bytes + outstanding_bytes(report, stop),
                             .basis = BASIS_REQUEST,
                             .evidence = EVIDENCE_BLOCK},
             is_lone_block(report, stop));
    /* A block that was being filled all along would have been filled to its end, whatever crossed. */
    const struct holder *filling = report->growth.reading == GROWTH_HAS_END
                                       ? holders_find(&report->ledger.rows, row_key, row_key(&report->growth.row))
                                       : NULL;
    if (filling && holder_will_be_filled(filling) && row_key(filling) != row_key(&stop->holder))
        raise_to(bound,
                 (struct advice){.need_bytes = held_bytes + outstanding_bytes(report, stop) +
                                               likely_part(report, filling, filling->room_bytes),
                                 .basis = BASIS_REQUEST,
                                 .evidence = EVIDENCE_BLOCK},
                 !partial_use_bytes(&report->timeline, filling));
    FOR_EACH (later, &report->later_stops)
        if (held_bytes + outstanding_bytes(report, later) > percent_of(bound->advice.need_bytes, 100 + MARGIN_PERCENT))
            raise_to(bound,
                     (struct advice){.need_bytes = held_bytes + outstanding_bytes(report, later),
                                     .basis = BASIS_REQUEST,
                                     .evidence = EVIDENCE_LATER_KILL,
                                     .subject = holder_label(&later->holder),
                                     .figure = later->time_us},
                     is_lone_block(report, later));
}

static void take_workers(struct bound *bound, const struct report *report, uint64_t held_bytes)
{
    struct crew crew = crew_find(report);
    if (!crew.count)
        return;
    raise_to(bound,
             (struct advice){.need_bytes = excess(held_bytes + crew.count * crew.full_bytes, crew.bytes),
                             .basis = BASIS_PROJECTION,
                             .evidence = EVIDENCE_WORKERS,
                             .figure = crew.count},
             bound->is_whole);
}

/* A library's reader often ends by copying its pieces into one result. */
static void take_input(struct bound *bound, const struct report *report, uint64_t held_bytes)
{
    const struct holder *row =
        report->growth.reading != GROWTH_NONE ? &report->growth.row : report_stopping_row(report);
    if (!row || (bound->is_whole && bound->advice.evidence == EVIDENCE_BLOCK && report->growth.reading == GROWTH_NONE))
        return;
    struct loading loading =
        loading_find(&report->ledger, &report->usage, row->pid, report_stalled_at_us(report, report->ledger.time_us));
    if (!loading.gained_bytes)
        return;
    raise_to(bound,
             (struct advice){.need_bytes = held_bytes + loading.more_bytes * max_u64(row->processes, 1),
                             .basis = BASIS_PROJECTION,
                             .evidence = EVIDENCE_INPUT,
                             .subject = loading.input.path,
                             .figure = scale(100, loading.input.read_bytes, loading.input.size_bytes)},
             holder_python_line(row) && !call_find(&report->ledger, &report->usage, row).line);
}

/* A program that was told how much to take will take that, and no more. */
static void take_setting(struct bound *bound, const struct report *report)
{
    struct oversized_heap heap = oversized_heap_find(report);
    const struct process *full = full_heap_find(report);
    uint64_t full_bytes = full ? heap_most_bytes(full, &report->facts) : 0, need_bytes = 0;
    if ((heap.origin == HEAP_FROM_FLAG || heap.origin == HEAP_FROM_SEVERAL) && heap.process)
        need_bytes = heap.bytes + max_u64(percent_of(heap.bytes, HEAP_OVERHEAD_PERCENT), LEAST_OVERHEAD_BYTES) +
                     excess(report->limit.bytes, heap.room_bytes);
    else if (full_bytes)
        need_bytes = report->peak.bytes + excess(advice_larger_heap(full_bytes), full_bytes);
    if (need_bytes)
        *bound = (struct bound){{.need_bytes = max_u64(need_bytes, report->peak.bytes),
                                 .basis = full_bytes ? BASIS_GUESS : BASIS_REQUEST,
                                 .evidence = EVIDENCE_SETTING},
                                true};
}

/* What the job was given, as its --mem would say it; 0 if only the node limited it. */
static uint64_t given_bytes(const struct report *report)
{
    const struct facts *facts = &report->facts;
    if (limit_is_cgroup(&report->limit))
        return report->limit.bytes;
    return facts->job.request_bytes ? facts->job.request_bytes : facts->cgroup.limit_bytes;
}

static struct advice advise_stopped(const struct report *report, uint64_t peak_bytes)
{
    const struct crossing *stop = report->limit.source == LIMIT_OPTION ? &report->stop : &report->crossing;
    uint64_t held_bytes =
        limit_is_address_space(&report->limit) ? peak_bytes : report->ledger.bytes + report->peak.swap_bytes;
    struct bound bound = {{.need_bytes = peak_bytes, .basis = BASIS_GUESS}, false};
    if (report->focus != FOCUS_PEAK && stop->is_found) {
        take_blocks(&bound, report, stop, held_bytes);
        take_workers(&bound, report, held_bytes);
        take_input(&bound, report, held_bytes);
    }
    /* Evidence of only a little more says nothing of what would have come next. */
    bool is_telling = bound.advice.need_bytes >= percent_of(peak_bytes, 100 + MARGIN_PERCENT);
    bound.is_whole &= is_telling && report->growth.reading != GROWTH_UNCLEAR;
    take_setting(&bound, report);

    struct advice advice = bound.advice;
    uint64_t had_bytes = given_bytes(report),
             full_bytes = report_stall(report).is_found || (had_bytes && peak_bytes > had_bytes &&
                                                            limit_is_cgroup(&report->limit) && !report->peak.swap_bytes)
                              ? had_bytes
                              : peak_bytes,
             doubled_bytes = bound.is_whole ? 0 : rounded(UNKNOWN_TIMES * full_bytes);
    advice.mem_bytes = with_margin(advice.need_bytes, advice.basis == BASIS_PROJECTION      ? PROJECTION_MARGIN_PERCENT
                                                      : advice.evidence == EVIDENCE_SETTING ? MARGIN_PERCENT
                                                                                            : REQUEST_MARGIN_PERCENT);
    if (doubled_bytes > advice.mem_bytes && !(advice.evidence == EVIDENCE_INPUT && is_telling))
        advice.basis = BASIS_GUESS;
    advice.mem_bytes = max_u64(max_u64(advice.mem_bytes, doubled_bytes), had_bytes ? rounded(had_bytes) : 0);
    advice.is_lower_bound = true;
    return advice;
}

struct advice advice_derive(const struct report *report)
{
    bool is_complete = report->outcome.kind == OUTCOME_COMPLETED;
    if (report_leaks(report) && !is_complete)
        return (struct advice){.endless = growth_label(&report->growth)};
    uint64_t peak_bytes =
        report->peak.swap_bytes +
        (limit_is_address_space(&report->limit) ? holders_resident_bytes(&report->peak.shares) : report->peak.bytes);
    if (failed_for_memory(report) && (peak_bytes || report->crossing.is_found))
        return advise_stopped(report, peak_bytes);
    if (!peak_bytes)
        return (struct advice){0};
    return (struct advice){max_u64(advice_with_margin(peak_bytes), limit_for_same_heap(report)), peak_bytes,
                           .is_lower_bound = !is_complete || report->facts.notes[NOTE_ATTACHED],
                           .basis = BASIS_MEASURED};
}
