/* Shared memory: tmpfs files, memfd, SysV segments and shared anonymous mappings. It belongs to no one process, and
 * outlives them, so it is counted by object. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/regions.h"
#include "recorder/linux/tmpfs.h"
#include "recorder/measure/huge_pages.h"

struct shared_mapping {
    const struct region *region;
    const char *path;
    uint32_t process, stack;
    uint64_t size;
    uint64_t private_bytes, shared_bytes; /* resident: mapped here alone, and elsewhere too */
    bool is_pinned;                       /* its process counts the pages that it alone maps */
    bool is_locked;                       /* pinned, so that pages which are not mapped yet are pinned too */
    bool is_drivers;                      /* pinned, and made by the driver */
};

/* An object that no process has any more. The cgroup pays for it until the kernel has freed it, page by page. */
struct deleted_object {
    uint32_t site, creator;
    uint64_t bytes, deleted_ns;
};

/* What the last search found of files that no process has open. */
struct closed_files {
    struct table by_site; /* of struct holding */
    uint64_t sought_bytes, left_bytes, stale_ns;
};

struct shared_memory {
    const struct processes *processes;
    struct table objects;
    VECTOR(struct deleted_object) deleted_objects;
    uint64_t generation;    /* counts the snapshots */
    uint64_t unknown_bytes; /* of the last one */
    struct tmpfs tmpfs;
    struct closed_files closed;
    struct huge_pages huge_pages;
};

void shared_memory_start(struct shared_memory *shared, const struct processes *processes);

/* A snapshot begins, tells of the mappings of one process after the other, and ends. */
void shared_memory_begin(struct shared_memory *shared);
void shared_memory_forget_process(struct shared_memory *shared, uint32_t process);
void shared_memory_add_mapping(struct shared_memory *shared, const struct shared_mapping *mapping);

/* Adds the objects to a table of holdings, and returns their sum with what is pinned. `charged_bytes` is what the
 * cgroup pays for them, or UINT64_MAX if that is not known. Then this user's new files count, up to `possible_bytes` in
 * all. */
uint64_t shared_memory_end(struct shared_memory *shared, struct table *holdings, uint64_t charged_bytes,
                           uint64_t possible_bytes);
