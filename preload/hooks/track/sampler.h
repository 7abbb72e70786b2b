/* Sampling by bytes. Gaps between samples are exponential with mean R, so a block of size Z is sampled with
 * probability 1 - e^(-Z/R), whatever came before it. The recorder weighs it by the inverse. R may change
 * at any time, so each sample is sent with the R of the gap that it ended. */
#pragma once

#include "hooks/base/hooks.h"

/* The fast path. The countdown stays below EXACT_BLOCK_BYTES, so one comparison catches large blocks too. */
static inline bool sampler_skips(size_t size)
{
    if (UNLIKELY(size >= thread.until_slow_path))
        return false;
    thread.until_slow_path -= size;
    return true;
}

/* After sampler_skips said no: whether to record this block, which is below EXACT_BLOCK_BYTES. */
bool sampler_takes(size_t size, uint64_t mean_gap);

/* For a process that is not being recorded. */
static inline void sampler_rest(void)
{
    thread.until_slow_path = SIZE_MAX;
}

/* Makes this thread draw afresh: a child of fork must not repeat its parent's choices. */
static inline void sampler_reset(void)
{
    thread.until_slow_path = thread.beyond = thread.random = 0;
}
