/* The C++ library's operators call malloc, where they are recorded. Those of jemalloc, tcmalloc and mimalloc do not,
 * so they are hooked here. In every other process these hooks only pass calls on, and withdraw from the symbol table
 * at start-up, so that a library loaded later binds to the operators that it would have had without memtrace.
 *
 * Exceptions pass through these frames, so nothing that needs undoing is open across the real call. */
#include "hooks/interpose/operators.h"

#include "hooks/base/live_set.h"
#include "hooks/elf/next.h"
#include "hooks/elf/objects.h"
#include "hooks/interpose/heap.h"
#include "hooks/track/sampler.h"

/* Every form takes at most three arguments, all in registers, so one signature passes any of them on. */
typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

struct operator_hook {
    _Atomic(operator_function *) next;
    bool bypasses_malloc;
};

static SLOW_PATH operator_function *resolve(struct operator_hook *hook, const char *name)
{
    next_resolve();
    operator_function *function = (operator_function *)objects_find_symbol_after_us(name);
    hook->bypasses_malloc = next_is_allocator_code((const void *)function);
    hook->next = function;
    return function;
}

static inline operator_function *next_of(struct operator_hook *hook, const char *name)
{
    operator_function *function = atomic_load_explicit(&hook->next, memory_order_acquire);
    return LIKELY(function) ? function : resolve(hook, name);
}

static SLOW_PATH void *new_slowly(operator_function *function, uintptr_t size, uintptr_t second, uintptr_t third)
{
    if (!heap_should_record(size))
        return function(size, second, third);
    struct call call = track_begin(size, 0, false);
    return heap_finish(&call, function(size, second, third));
}

#define OPERATOR(name, body)                                                                                           \
    EXPORT void *hook##name(uintptr_t first, uintptr_t second, uintptr_t third) __asm__(#name);                        \
    void *hook##name(uintptr_t first, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                                  \
        static struct operator_hook hook;                                                                              \
        return body(next_of(&hook, #name), &hook, first, second, third);                                               \
    }

static inline void *new_body(operator_function *function, const struct operator_hook *hook, uintptr_t size,
                             uintptr_t second, uintptr_t third)
{
    if (hook->bypasses_malloc && !sampler_skips(size))
        return new_slowly(function, size, second, third);
    return function(size, second, third);
}

static inline void *delete_body(operator_function *function, const struct operator_hook *hook, uintptr_t block,
                                uintptr_t second, uintptr_t third)
{
    if (hook->bypasses_malloc && live_filter_may_hold((const void *)block))
        track_free((const void *)block, 0);
    return function(block, second, third);
}

OPERATOR(_Znwm, new_body)
OPERATOR(_Znam, new_body)
OPERATOR(_ZnwmRKSt9nothrow_t, new_body)
OPERATOR(_ZnamRKSt9nothrow_t, new_body)
OPERATOR(_ZnwmSt11align_val_t, new_body)
OPERATOR(_ZnamSt11align_val_t, new_body)
OPERATOR(_ZnwmSt11align_val_tRKSt9nothrow_t, new_body)
OPERATOR(_ZnamSt11align_val_tRKSt9nothrow_t, new_body)
OPERATOR(_ZdlPv, delete_body)
OPERATOR(_ZdaPv, delete_body)
OPERATOR(_ZdlPvm, delete_body)
OPERATOR(_ZdaPvm, delete_body)
OPERATOR(_ZdlPvRKSt9nothrow_t, delete_body)
OPERATOR(_ZdaPvRKSt9nothrow_t, delete_body)
OPERATOR(_ZdlPvSt11align_val_t, delete_body)
OPERATOR(_ZdaPvSt11align_val_t, delete_body)
OPERATOR(_ZdlPvmSt11align_val_t, delete_body)
OPERATOR(_ZdaPvmSt11align_val_t, delete_body)
OPERATOR(_ZdlPvSt11align_val_tRKSt9nothrow_t, delete_body)
OPERATOR(_ZdaPvSt11align_val_tRKSt9nothrow_t, delete_body)

void operators_withdraw_unless_needed(const struct dynamic_tables *ours)
{
    if (next_has_own_allocator() && next_is_allocator_code((const void *)objects_find_symbol_after_us("_Znwm")))
        return;
    for (uint32_t index = ours->gnu_hash[1], count = dynamic_count_symbols(ours); index < count; index++)
        if (starts_with(ours->names + ours->symbols[index].st_name, "_Z"))
            dynamic_withdraw(&ours->symbols[index]);
}
