/* One row of a snapshot: what the blocks or the regions of one site hold. */
#pragma once

#include "recorder/linux/pagemap.h"

struct holding {
    uint64_t private_bytes, shared_bytes, requested_bytes, blocks, orphaned_bytes, threads; /* as in the record */
    double measured_bytes, filled_bytes; /* found in its blocks; and the same, each weighed by how full its block is */
};

enum { MANY_BLOCKS = 256 }; /* more than a job fills at once */

static inline uint64_t holding_key(uint32_t site, uint32_t origin)
{
    return (uint64_t)site << 32 | origin;
}

static inline void holding_add_fill(struct holding *holding, uint64_t found_bytes, uint64_t size)
{
    holding->measured_bytes += (double)found_bytes;
    holding->filled_bytes += size ? (double)found_bytes * (double)found_bytes / (double)size : 0;
}

/* As in the record. */
static inline uint64_t holding_fill_per_mille(const struct holding *holding)
{
    bool is_known = holding->blocks >= MANY_BLOCKS && holding->measured_bytes > 0;
    return is_known ? min_u64((uint64_t)(1000 * holding->filled_bytes / holding->measured_bytes) + 1, 1000) : 0;
}

static inline void holding_add_resident(struct holding *holding, struct residency found)
{
    holding->private_bytes += found.private_bytes;
    holding->shared_bytes += found.shared_bytes;
    holding->orphaned_bytes += found.orphaned_bytes;
}
