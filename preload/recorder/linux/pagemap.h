/* Measures how much of an address range is in RAM, through /proc/PID/pagemap. */
#pragma once

#include "recorder/linux/sharing.h"

struct residency {
    uint64_t private_bytes; /* anonymous, and mapped by this process alone */
    uint64_t shared_bytes;  /* anonymous and shared after fork; or the zero page, which looks the same */
    uint64_t file_private_bytes, file_shared_bytes; /* pages of files and of shared memory */
    uint64_t orphaned_bytes; /* of shared_bytes, where the eldest has a page of its own or none */
    uint64_t cell_bytes;     /* what one probe stands for; 0 if all was read */
    uint64_t mixed_cells;    /* where probes found the pages scattered, and so give a rough figure */
};

struct pagemap {
    int fd;
    int eldest_fd;                 /* of the first process of the fork family; -1 in that process itself */
    uint64_t spacing_pages;        /* a larger range is probed at this spacing, and not read whole */
    uint64_t most_probes;          /* for one range */
    const struct sharing *sharing; /* NULL, unless the kernel lacks the bit that says whether a page is shared */
    /* Varies the places that are measured. Workers mostly copy the same pages, and at the same places they would all
     * err alike. Memory with holes is measured without it, or their differing errors would look like copies. */
    uint64_t salt;
    uint64_t resident_bytes, page_table_bytes; /* of the whole process; 0 if every large range is to be probed */
    bool doubts_probes;                        /* their sum has been found wrong */
    bool excludes_zero_pages;
    bool has_failed; /* the address space has gone */
};

struct residency pagemap_measure(struct pagemap *map, uint64_t start, uint64_t end);

/* Whether the kernel can tell zero pages from shared ones. */
bool pagemap_knows_zero_pages(const struct pagemap *map);

/* Whether pagemap is seen not to mark the pages that only one process maps. */
bool pagemap_lacks_exclusive_bit(void);

/* Whether the process has the page at this address in RAM. */
bool pagemap_is_resident(int fd, uint64_t address);
