/* One row of a snapshot: what the blocks or the regions of one site hold. */
#pragma once

#include "recorder/linux/pagemap.h"

struct holding {
    uint64_t private_bytes, shared_bytes, requested_bytes, blocks, orphaned_bytes, threads; /* as in the record */
};

static inline uint64_t holding_key(uint32_t site, uint32_t origin)
{
    return (uint64_t)site << 32 | origin;
}

static inline void holding_add_resident(struct holding *holding, struct residency found)
{
    holding->private_bytes += found.private_bytes;
    holding->shared_bytes += found.shared_bytes;
    holding->orphaned_bytes += found.orphaned_bytes;
}
