/* Shared memory: tmpfs files, memfd, SysV segments and shared anonymous mappings. It belongs to no one process, and
 * outlives them, so it is counted by object. */
#pragma once

#include "recorder/linux/regions.h"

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

/* Whether files on this device live in memory. */
bool shared_memory_is_device(dev_t device);

/* A snapshot begins, tells of the mappings of one process after the other, and ends. */
void shared_memory_begin(void);
void shared_memory_forget_process(uint32_t process);
void shared_memory_add_mapping(const struct shared_mapping *mapping);

/* Adds the objects to a table of holdings, and returns their sum with what is pinned. `charged_bytes` is what the
 * cgroup pays for them, or UINT64_MAX if that is not known. Then this user's new files count, up to `possible_bytes` in
 * all. */
uint64_t shared_memory_end(struct table *holdings, uint64_t charged_bytes, uint64_t possible_bytes);
