/* Whose memory a page fault was in. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/regions.h"

/* The site that a snapshot gives that page to, or 0 for shared memory that no hook saw. False where a writer would say
 * nothing new: for small blocks and variables, code, and blocks that were fresh at `time_us` or are gone. */
bool fault_site(const struct process *process, struct region_list *regions, uint64_t address, uint64_t time_us,
                uint32_t *site);
