/* Mapped files that the job has registered with a GPU. The kernel lists their pages as cache, but cannot drop them. */
#pragma once

#include "recorder/measure/shared_memory.h"

struct pinned_file_part {
    uint64_t file;       /* a hash of its device and inode */
    uint64_t start, end; /* in the file */
    struct block block;
};

/* All zeroes is one with no file. */
struct pinned_files {
    VECTOR(struct pinned_file_part) parts; /* disjoint, though several ranks may register one file */
    uint64_t pins_hash;                    /* of the pins that they were found from */
};

/* Brings the parts up to date, which takes system calls only if the pins have changed, and returns their size.
 * `regions` is overwritten. */
uint64_t pinned_files_update(struct pinned_files *files, const struct processes *processes,
                             struct shared_memory *shared, struct region_list *regions);

/* Adds the parts to a table of holdings. */
void pinned_files_add(const struct pinned_files *files, struct sites *sites, struct table *holdings);
