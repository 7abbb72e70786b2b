#include "ledger/callers.h"

#include "trace/facts.h"

enum { LEAST_BRANCHES = 2 };

/* A walk outwards over a holder's own callers. */
struct path {
    const struct frame *frame, *end;
    uint64_t key, inner_key; /* of the branch, and of the one that it forks from */
};

static bool is_same_function(const struct frame *first, const struct frame *second)
{
    return first->file == second->file && first->function == second->function;
}

/* The calls within a recursion tell no two uses of a line apart. */
static const struct frame *outermost_call_of(const struct stack *stack)
{
    const struct frame *frame = stack->frames + stack->count - 1;
    while (frame > stack->lead && !(frame->function && is_same_function(frame, stack->lead)))
        frame--;
    return frame;
}

static struct path path_of(const struct holder *holder)
{
    const struct stack *stack = holder->name || holder->kind == KIND_COPY_ON_WRITE ? NULL : holder->stack;
    return stack ? (struct path){outermost_call_of(stack), stack->frames + stack->count, frame_key(stack->lead) | 1, 0}
                 : (struct path){0};
}

/* A function that calls itself is one caller, and so is a line with its comprehensions. */
static bool step_out(struct path *path)
{
    for (const struct frame *frame = path->frame; frame && ++frame < path->end;) {
        bool is_same = is_same_function(frame, path->frame) ||
                       (frame->file == path->frame->file && frame->line == path->frame->line);
        if (frame_is_own(frame) && !is_same) {
            *path = (struct path){frame, path->end, hash_pair(path->key, frame_key(frame)) | 1, path->key};
            return true;
        }
    }
    return false;
}

struct branch {
    uint64_t bytes, inner_key;
};

struct table splits_find(const holder_list *holders, uint64_t job_bytes)
{
    struct table branches = TABLE_OF(struct branch), forks = TABLE_OF(size_t), splits = TABLE_OF(bool);
    uint64_t notable_bytes = max_u64(percent_of(job_bytes, NOTABLE_PERCENT), TRIFLE_BYTES);
    FOR_EACH (holder, holders) {
        for (struct path path = path_of(holder); step_out(&path);) {
            struct branch *branch = table_at(&branches, path.key);
            *branch = (struct branch){branch->bytes + holder->resident_bytes, path.inner_key};
        }
    }
    TABLE_FOR_EACH (struct branch, branch, &branches)
        if (branch->bytes >= notable_bytes)
            ++*(size_t *)table_at(&forks, branch->inner_key);
    TABLE_FOR_EACH (struct branch, branch, &branches)
        if (branch->bytes >= notable_bytes && *(size_t *)table_at(&forks, branch->inner_key) >= LEAST_BRANCHES)
            table_at(&splits, table_key(branch));
    table_free(&branches);
    table_free(&forks);
    return splits;
}

const struct frame *caller_of(const struct table *splits, const struct holder *holder)
{
    const struct frame *caller = NULL;
    for (struct path path = path_of(holder); splits && splits->count && step_out(&path);)
        caller = table_find(splits, path.key) ? path.frame : caller;
    return caller;
}
