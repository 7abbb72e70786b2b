/* Divides what malloc manages in one process among its small blocks and its free memory.
 *
 * The heap's size is measured, and the blocks are estimated from samples. A difference that sampling cannot explain is
 * free memory. A smaller one is sampling error, and the estimates are fitted to the measurement.
 */
#pragma once

#include "memtrace/base.h"

struct heap {
    uint64_t measured_bytes, sampled_bytes;
    uint64_t sample_gap_bytes;
    uint64_t released_bytes; /* how far the small blocks have fallen from their most */
    bool has_unseen_blocks;
};

/* The three add up to measured_bytes. */
struct heap_split {
    uint64_t sampled_bytes;
    uint64_t unsampled_bytes; /* too few samples to say whose */
    uint64_t free_bytes;
};

struct heap_split heap_split(const struct heap *heap);
