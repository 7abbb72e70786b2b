#include "ledger/heap_split.h"

#include <math.h>

#define SURE_DEVIATIONS 2.5 /* sampling goes further wrong in one heap of 160 */

enum { ENOUGH_SAMPLES = 16 }; /* fewer are off by more than a quarter, and would be stretched too far */

struct heap_split heap_split(const struct heap *heap)
{
    if (heap->sampled_bytes >= heap->measured_bytes)
        return (struct heap_split){.sampled_bytes = heap->measured_bytes};
    uint64_t gap_bytes = heap->measured_bytes - heap->sampled_bytes;
    if (heap->has_unseen_blocks)
        return (struct heap_split){heap->sampled_bytes, gap_bytes, 0};
    double deviation_bytes = sqrt((double)heap->sample_gap_bytes * (double)heap->measured_bytes);
    if ((double)gap_bytes > SURE_DEVIATIONS * deviation_bytes)
        return (struct heap_split){heap->sampled_bytes, 0, gap_bytes};
    uint64_t free_bytes = min_u64(gap_bytes, heap->released_bytes);
    if (heap->sampled_bytes / ENOUGH_SAMPLES < heap->sample_gap_bytes)
        return (struct heap_split){heap->sampled_bytes, gap_bytes - free_bytes, free_bytes};
    return (struct heap_split){heap->measured_bytes - free_bytes, 0, free_bytes};
}
