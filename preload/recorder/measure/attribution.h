/* Gives each resident page of one process to one holder.
 *
 * Within a region of the address space, a page goes to the first layer of the space that covers it (pins, then large
 * blocks, then mappings), and otherwise to the region's own use. Small blocks lie within malloc's pool, and are
 * measured as samples beside it. What is carried over from the scan before is checked (estimates.h), so madvise, swap
 * and copy-on-write need no events.
 */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/pagemap.h"
#include "recorder/measure/estimates.h"
#include "recorder/measure/shared_memory.h"

struct scan {
    const struct processes *processes;
    struct shared_memory *shared;
    struct process *process;
    struct pagemap pagemap;
    struct region_list *list;
    const struct region *region; /* the one being walked */
    struct table pin_accounts;
    struct table thread_blocks;  /* a set: which threads have a block in which holdings */
    unsigned detail_shift, turn; /* as in struct estimates */
    struct estimates estimates;
    uint32_t pool_site, unseen_site, stacks_site; /* 0 until needed */
    uint64_t unclaimed_bytes;                     /* resident in mappings that no hook saw */
};

/* Refills process->measured.holdings and the estimates, which the caller frees. */
void attribute_pages(struct scan *scan);
