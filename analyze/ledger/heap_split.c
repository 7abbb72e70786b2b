#include "ledger/heap_split.h"

#include <math.h>

#define SURE_DEVIATIONS 2.5 /* sampling goes further wrong in one heap of 160 */

enum { FEWEST_FITTED_SAMPLES = 16 }; /* fewer are off by more than a quarter, and would be stretched too far */

static double sure_error_bytes(const struct heap *heap, uint64_t bytes)
{
    return SURE_DEVIATIONS * sqrt((double)heap->sample_gap_bytes * (double)bytes);
}

uint64_t heap_part_of_unseen(const struct heap *heap, uint64_t unseen_bytes)
{
    if (unseen_bytes < 2 * heap->sample_gap_bytes) /* a block of that size often escapes the sampling */
        return unseen_bytes;
    uint64_t lacking_bytes = excess(heap->sampled_bytes, heap->measured_bytes);
    double error_bytes = sure_error_bytes(heap, heap->sampled_bytes);
    if ((double)lacking_bytes <= error_bytes)
        return 0;
    return (double)excess(unseen_bytes, lacking_bytes) <= error_bytes ? unseen_bytes : lacking_bytes;
}

struct heap_split heap_split(const struct heap *heap)
{
    if (heap->sampled_bytes >= heap->measured_bytes)
        return (struct heap_split){.sampled_bytes = heap->measured_bytes};
    uint64_t gap_bytes = heap->measured_bytes - heap->sampled_bytes;
    if (heap->has_unseen_blocks)
        return (struct heap_split){heap->sampled_bytes, gap_bytes, 0};
    if ((double)gap_bytes > sure_error_bytes(heap, heap->measured_bytes))
        return (struct heap_split){heap->sampled_bytes, 0, gap_bytes};
    uint64_t free_bytes = min_u64(gap_bytes, heap->released_bytes);
    if (heap->sampled_bytes / FEWEST_FITTED_SAMPLES < heap->sample_gap_bytes)
        return (struct heap_split){heap->sampled_bytes, gap_bytes - free_bytes, free_bytes};
    return (struct heap_split){heap->measured_bytes - free_bytes, 0, free_bytes};
}
