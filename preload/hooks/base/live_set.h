/* The heap blocks that were recorded and are not yet freed. Lock-free.
 *
 * free first asks the filter, which costs one load and may say yes wrongly, and only then the exact set.
 */
#pragma once

#include "hooks/base/hooks.h"

enum { LIVE_FILTER_SIZE = 1 << 17 }; /* entries: with a thousand live samples, it errs on one free in a hundred */

extern INTERNAL _Atomic uint8_t live_filter[LIVE_FILTER_SIZE];

/* An entry covers 256 bytes, so that the filter adds next to nothing to the cache lines that a busy heap needs. */
static inline _Atomic uint8_t *live_filter_entry(const void *block)
{
    return &live_filter[((uintptr_t)block >> 8) % LIVE_FILTER_SIZE];
}

static inline bool live_filter_may_hold(const void *block)
{
    return atomic_load_explicit(live_filter_entry(block), memory_order_relaxed) != 0;
}

/* Makes the filter say yes for good: to this block, or to all. */
void live_filter_pin(const void *block);
void live_filter_pin_all(void);

/* False if there is no memory for it. */
bool live_set_add(const void *block, uint64_t size);

/* Both return the block's size, to within 7%; or 0 if it is not in the set. */
uint64_t live_set_size(const void *block);
uint64_t live_set_remove(const void *block);
