/* Divides what malloc manages in one process among its small blocks and its free memory.
 *
 * The heap's size is measured, and the blocks are estimated from samples. A difference that sampling cannot explain is
 * free memory. A smaller one is sampling error, and the estimates are fitted to the measurement.
 *
 * glibc maps a block of 128 KiB or more by itself. Unless one lies beside a sample, nothing shows it to be the heap's,
 * except that the samples then stand for more than the heap holds.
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

/* How much of the mappings that no hook saw is the heap's too. */
uint64_t heap_part_of_unseen(const struct heap *heap, uint64_t unseen_bytes);

struct heap_split heap_split(const struct heap *heap);
