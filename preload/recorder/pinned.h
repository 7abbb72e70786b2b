/* The part of a sweep that concerns pinned memory. A driver may take it from a mapping, from malloc or from a direct
 * system call, cut it from a larger block, or keep it out of the process's sight; each byte counts once. */
#pragma once

#include "pagemap.h"
#include "processes.h"
#include "regions.h"

/* A part of one region. */
struct stretch {
    const struct region *region;
    const char *path;
    uint64_t start, end;
    bool is_shared_memory;
};

/* Where no hook saw a stretch being mapped, but it must be the driver's: a range that stands for it. */
bool pinned_recognise(const struct space *space, const struct stretch *stretch, struct range *range);

/* Adds a stretch of a range with ROLE_PINNED. Of shared memory it adds only the pages that no other process maps. */
void pinned_add(struct process *process, const struct range *range, const struct stretch *stretch,
                struct residency found);

/* Whether every page of this range is in memory, mapped or not. */
bool pinned_is_locked(const struct range *range);

/* Ends a sweep: adds what handles, and calls under way, have asked for beyond the stretches that were added. */
void pinned_finish(struct process *process);
