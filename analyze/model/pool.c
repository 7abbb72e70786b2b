#include "pool.h"

#include <math.h>

#define SURE_DEVIATIONS 2.5

enum { ENOUGH_SAMPLES = 16 };

struct pool_split pool_split(const struct pool *pool)
{
    if (pool->sampled_bytes >= pool->measured_bytes)
        return (struct pool_split){.sampled_bytes = pool->measured_bytes};
    uint64_t gap_bytes = pool->measured_bytes - pool->sampled_bytes;
    if (pool->has_unseen_blocks)
        return (struct pool_split){pool->sampled_bytes, gap_bytes, 0};
    double deviation_bytes = sqrt((double)pool->sample_gap_bytes * (double)pool->measured_bytes);
    if ((double)gap_bytes > SURE_DEVIATIONS * deviation_bytes)
        return (struct pool_split){pool->sampled_bytes, 0, gap_bytes};
    uint64_t free_bytes = min_u64(gap_bytes, pool->released_bytes);
    if (pool->sampled_bytes / ENOUGH_SAMPLES < pool->sample_gap_bytes)
        return (struct pool_split){pool->sampled_bytes, gap_bytes - free_bytes, free_bytes};
    return (struct pool_split){pool->measured_bytes - free_bytes, 0, free_bytes};
}
