#include "render/call_path.h"

#include "base/intern.h"

static void add_step(call_path *path, const char *name, const struct frame *frame)
{
    vector_push(path, (struct step){intern_text(name), frame});
}

void call_path_of(const struct holder *holder, call_path *path)
{
    static const char *const roots[KIND_COUNT + 1] = {
        [KIND_HEAP] = "[heap]",
        [KIND_MMAP] = "[mappings]",
        [KIND_BRK] = "[brk]",
        [KIND_PINNED] = "[pinned]",
        [KIND_COPY_ON_WRITE] = "[copies after fork]",
        [KIND_SHARED_MEMORY] = "[shared memory]",
        [KIND_ALLOCATOR_FREE] = "[freed, kept by the allocator]",
        [KIND_STATIC] = "[static data]",
        [KIND_THREAD_STACKS] = "[thread stacks]",
        [KIND_KERNEL] = "[kernel]",
        [KIND_DIRTY_CACHE] = "[dirty cache]",
        [KIND_OTHER_PROCESSES] = "[other processes]",
        [KIND_MEMTRACE] = "[memtrace]",
        [KIND_COUNT] = "[unexplained]",
    };
    const struct stack *stack = holder->stack;
    path->count = 0;
    if (!stack || holder->kind > KIND_BRK)
        add_step(path, roots[holder->kind], NULL);
    if (stack && stack->is_cut)
        add_step(path, "[outer frames not recorded]", NULL);
    for (size_t i = stack ? stack->count : 0; i--;) {
        const struct frame *frame = &stack->frames[i];
        add_step(path, frame->function ? frame->function : frame_place(frame), frame);
        if (holder->during && i == stack->count - holder->during->count)
            add_step(path,
                     holder->pool ? intern_format("[meanwhile, %s]", holder->pool) : "[meanwhile, another thread]",
                     NULL);
    }
    if (holder->name)
        add_step(path, holder->name, NULL);
}

uint64_t step_key(const struct step *step)
{
    return hash_text(step->frame ? frame_key(step->frame) : 0, step->name) | 1;
}

const struct ledger *asked_ledger(const struct report *report)
{
    return report->question.has_time || report->question.pid ? &report->shown : &report->peak;
}

holder_list holders_with_unexplained(const struct ledger *ledger)
{
    holder_list holders = {0};
    FOR_EACH (holder, &ledger->holders)
        vector_push(&holders, *holder);
    if (ledger->unexplained_bytes > 0)
        vector_push(&holders,
                    (struct holder){.kind = KIND_COUNT, .resident_bytes = (uint64_t)ledger->unexplained_bytes});
    return holders;
}

uint64_t holder_claim_bytes(const struct holder *holder)
{
    return max_u64(holder->requested_bytes, holder->resident_bytes);
}
