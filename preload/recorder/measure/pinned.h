/* The part of a scan that concerns pinned memory. A driver may take it from a mapping, from malloc or from a direct
 * system call, cut it from a larger block, or keep it out of the process's sight; each byte counts once. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/pagemap.h"
#include "recorder/linux/regions.h"

/* A part of one region. */
struct region_part {
    const struct region *region;
    const char *path;
    uint64_t start, end;
    bool is_shared_memory;
};

/* For one holding: what has been asked for without an address, and how much of that the scan has come across. */
struct pin_account {
    uint64_t handle_bytes, handles, placed_bytes;
    uint64_t pending_bytes, pending_calls, newly_placed_bytes;
};

/* Where no hook saw a part being mapped, but it must be the driver's: a range that stands for it. */
bool pinned_recognise(const struct space *space, const struct region_part *part, struct range *range);

/* Adds a part of a range with ROLE_PINNED. Of shared memory it adds only the pages that no other process maps. */
void pinned_add(struct table *accounts, struct process *process, const struct range *range,
                const struct region_part *part, struct residency found);

/* Whether every page of this range is in memory, mapped or not. */
bool pinned_is_locked(const struct range *range);

/* Ends a scan, and frees the accounts: adds what handles and pending calls have asked for beyond those parts. */
void pinned_finish(struct table *accounts, struct process *process);
