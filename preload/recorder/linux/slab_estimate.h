/* How much of a version 1 cgroup's kernel memory is the cache of names and inodes, which the kernel drops as it drops
 * file cache. A job that walks a million files fills its limit with that, and is none the worse.
 *
 * Version 1 has one figure for all kernel memory. But the node counts that cache, so a change in the cgroup's figure is
 * taken for cache as far as the node's cache has changed the same way at the same time. Pipes, page tables and a
 * driver's pages move the cgroup's figure alone, and stay use. While another job fills the node's cache, they can be
 * taken for cache too, so the caller holds the estimate to what it knows of them.
 */
#pragma once

#include "memtrace/base.h"

struct node_slab {
    uint64_t reclaimable_bytes; /* whole pages, so it stands still while their holes are being filled */
    uint64_t unused_names;      /* dentries that nothing holds */
};

/* All zeroes is one before its first update. */
struct slab_estimate {
    uint64_t droppable_bytes;
    uint64_t kernel_bytes, time_ns; /* these three are of the last update */
    struct node_slab node;
};

struct node_slab read_node_slab(void);

/* Whether an update is worth reading the node's figures for. */
bool slab_estimate_is_stale(const struct slab_estimate *estimate, uint64_t kernel_bytes, uint64_t time_ns);

void slab_estimate_update(struct slab_estimate *estimate, uint64_t kernel_bytes, struct node_slab node,
                          uint64_t time_ns);
