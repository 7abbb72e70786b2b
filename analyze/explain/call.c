#include "explain/call.h"

#include "cures/traits.h"

/* The user's line above the outermost step on this stack, or NULL. */
static const struct frame *line_of_step(const struct stack *stack)
{
    const struct frame *line = NULL;
    for (const struct frame *frame = stack->frames + stack->count; frame-- > stack->frames;) {
        if (line && frame_has_trait(frame, TRAIT_STEP))
            return line;

        line = frame->rank >= stack->lead->rank ? frame : line;
    }
    return NULL;
}

static const struct frame *outermost_step(const struct stack *stack, const struct frame *line)
{
    while (line > stack->frames && !frame_has_trait(line, TRAIT_STEP))
        line--;
    return line;
}

static struct call weigh(const struct ledger *ledger, const struct usage_series *usage, struct call call)
{
    uint64_t key = frame_key(call.line);
    FOR_EACH (holder, &ledger->holders)
        if (holder->kind != KIND_COPY_ON_WRITE && stack_find(holder->stack, key))
            call.held_bytes += holder->resident_bytes;
    uint64_t gained_bytes = excess(holders_resident_bytes(&ledger->shares), usage_at(usage, call.since_us));
    return gained_bytes >= percent_of(call.held_bytes, MOST_PERCENT) && call.held_bytes ? call : (struct call){0};
}

static struct call call_in(const struct thread *thread, const struct ledger *ledger, const struct usage_series *usage,
                           const struct holder *row)
{
    const struct stack *stack = thread->stack;
    const struct frame *line = line_of_step(stack);
    struct call call = {0};
    if (line && stack_find(row->stack, frame_key(line)))
        call = weigh(ledger, usage,
                     (struct call){line, stack, thread_since_us(thread, outermost_step(stack, line)), .is_step = true});
    line = call.line ? NULL : thread_frame_at(thread, holder_python_line(row));
    return line ? weigh(ledger, usage, (struct call){line, stack, .since_us = thread_since_us(thread, line)}) : call;
}

struct call call_find(const struct ledger *ledger, const struct usage_series *usage, const struct holder *row)
{
    struct call call = {0};
    FOR_EACH (thread, &ledger->threads)
        if (!call.line && holder_python_line(row) && (thread->pid == row->pid || row->during))
            call = call_in(thread, ledger, usage, row);
    return call;
}

static bool is_in_function(const struct stack *stack, const struct frame *line)
{
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->file == line->file && frame->function == line->function)
            return true;
    return false;
}

size_t call_count_threads(const struct ledger *ledger, const struct holder *row)
{
    const struct frame *line = holder_python_line(row);
    size_t count = 0;
    FOR_EACH (thread, &ledger->threads)
        count += line && line->function && thread->pid == row->pid && is_in_function(thread->stack, line);
    return count;
}
