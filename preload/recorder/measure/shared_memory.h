/* Shared memory: tmpfs files, memfd, SysV segments and shared anonymous mappings. It belongs to no one process, and
 * outlives them, so it is counted by object. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/tmpfs.h"
#include "recorder/measure/huge_pages.h"
#include "recorder/measure/shared_objects.h"

/* An object that no process has any more. The cgroup pays for it until the kernel has freed it, page by page. */
struct deleted_object {
    uint32_t site, creator;
    uint64_t bytes, deleted_ns;
};

/* What the last search found of files that no process has open. */
struct closed_files {
    struct table holdings;
    uint64_t left_bytes;
    struct file_search search;
};

struct shared_memory {
    const struct processes *processes;
    struct shared_objects objects;
    VECTOR(struct deleted_object) deleted_objects;
    uint64_t unknown_bytes; /* of the last snapshot */
    struct tmpfs tmpfs;
    struct closed_files closed;
    struct huge_pages huge_pages;
};

void shared_memory_start(struct shared_memory *shared, const struct processes *processes);

/* A snapshot begins, has the processes' views of the objects measured and summed, and ends. */
void shared_memory_begin(struct shared_memory *shared);

/* Adds the objects to a table of holdings, and returns their sum with what is pinned. `charged_bytes` is what the
 * cgroup pays for them, or UINT64_MAX if that is not known. Then only the node's figure says whether anything has
 * changed, and this user's new files count, up to `possible_bytes` in all. */
uint64_t shared_memory_end(struct shared_memory *shared, struct table *holdings, uint64_t charged_bytes,
                           uint64_t node_bytes, uint64_t possible_bytes);
