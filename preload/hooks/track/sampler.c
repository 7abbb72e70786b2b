#include "hooks/track/sampler.h"

enum { FRACTION_BITS = 20 }; /* a gap is exact to a millionth of the mean, and 1 GiB times it fits */

/* -ln(uniform / 2^32) in fixed point. Squaring doubles a logarithm, and so yields its next bit. */
static uint64_t negative_log(uint32_t uniform)
{
    const uint64_t ln2 = 726817; /* × 2^FRACTION_BITS */
    unsigned leading_zeros = (unsigned)__builtin_clz(uniform);
    uint64_t mantissa = (uint64_t)uniform << leading_zeros, fraction = 0; /* 1.0 is 2^31 */
    for (unsigned bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t carry = mantissa >> 32;
        fraction = fraction << 1 | carry;
        mantissa >>= carry;
    }
    return ((((uint64_t)leading_zeros + 1) << FRACTION_BITS) - fraction) * ln2 >> FRACTION_BITS;
}

static uint64_t draw_gap(uint64_t mean_gap)
{
    thread.last_gap_bytes = thread.next_gap_bytes;
    thread.next_gap_bytes = (uint32_t)mean_gap;
    thread.random += GOLDEN_RATIO_BITS;
    uint32_t uniform = (uint32_t)hash_pair(thread.random, 0) | 1;
    return (mean_gap * negative_log(uniform) >> FRACTION_BITS) + 1;
}

bool sampler_takes(size_t size, uint64_t mean_gap)
{
    if (mean_gap == 0)
        return true;
    uint64_t left = thread.until_slow_path + thread.beyond;
    if (!thread.random) {
        thread.random = hash_pair((uintptr_t)&thread, now_ns()) | 1;
        left = draw_gap(mean_gap);
    }
    bool taken = size >= left;
    left = taken ? draw_gap(mean_gap) : left - size;
    thread.until_slow_path = min_u64(left, EXACT_BLOCK_BYTES - 1);
    thread.beyond = left - thread.until_slow_path;
    return taken;
}
