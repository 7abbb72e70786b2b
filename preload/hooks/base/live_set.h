/* The heap blocks that were recorded and are not yet freed. Lock-free.
 *
 * free first asks the filter, which costs one load and may say yes wrongly, and only then the exact set.
 */
#pragma once

#include "hooks/base/hooks.h"

/* As a size, marks a block of which the recorder has not been told. */
#define LIVE_UNSENT (UINT64_C(31) << 59)

typedef _Atomic uint64_t live_slot;

enum { LIVE_FILTER_BITS = 8 };

/* Knows the set's blocks by their addresses. It grows with the set, so that it errs on about 1 free in 100. */
struct live_filter {
    _Atomic size_t mask;
    _Atomic uint16_t entries[];
};

extern INTERNAL _Atomic(struct live_filter *) live_filter;

/* An entry covers 512 bytes, so that the filter adds next to nothing to the cache lines that a busy heap needs. */
static inline _Atomic uint16_t *live_filter_entry(struct live_filter *filter, uintptr_t address)
{
    return &filter->entries[(address >> 9) & atomic_load_explicit(&filter->mask, memory_order_relaxed)];
}

/* Which of an entry's low bits stands for this address. */
static inline unsigned live_filter_bit(uintptr_t address)
{
    return (address >> 4) % LIVE_FILTER_BITS;
}

static inline bool live_filter_may_hold(const void *block)
{
    struct live_filter *filter = atomic_load_explicit(&live_filter, memory_order_acquire);
    unsigned entry = atomic_load_explicit(live_filter_entry(filter, (uintptr_t)block), memory_order_relaxed);
    return entry >> live_filter_bit((uintptr_t)block) & 1;
}

/* Makes the filter say yes to all, for good. */
void live_filter_pin_all(void);

/* Returns the block's slot, or NULL if there is no memory for it. */
live_slot *live_set_add(const void *block, uint64_t size);

/* Both return the block's size, to within 7%; or 0 if it is not in the set. */
uint64_t live_set_size(const void *block);
uint64_t live_set_remove(const void *block);

/* For an unsent block that is freed and allocated again in a loop. While it is free, its slot can be parked: no lookup
 * finds it, and it is the caller's to resume or give up. Parking fails if the slot no longer holds that block. */
bool live_slot_park(live_slot *slot, const void *block);
void live_slot_resume(live_slot *slot, const void *block);
void live_slot_give_up(live_slot *slot, const void *block);

/* Gives a block that is LIVE_UNSENT its size. False if it has been removed. */
bool live_set_mark_sent(const void *block, uint64_t size);
