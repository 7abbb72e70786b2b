/* Explicit huge pages: MAP_HUGETLB, SHM_HUGETLB and files on hugetlbfs. They come from a pool of the node's, are in no
 * process's resident size, and count against the limit only on cgroup v2 that is mounted with
 * memory_hugetlb_accounting.
 *
 * Each such mapping is of a file, which several processes may map. So they are counted by file, for the whole job.
 */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/regions.h"
#include "recorder/linux/tmpfs.h"

struct huge_pages {
    bool has_read_mounts, are_charged;
    VECTOR(dev_t) devices; /* of the hugetlbfs mounts */
    struct table files;    /* that this snapshot has seen */
    uint64_t noted_bytes;
};

/* Takes such regions out of the ordinary scan. */
void huge_pages_mark(struct huge_pages *huge, const struct tmpfs *tmpfs, struct region_list *list);

/* A snapshot begins, measures the marked regions of one process after the other, and ends. */
void huge_pages_begin(struct huge_pages *huge);
void huge_pages_measure(struct huge_pages *huge, struct process *process, const struct region_list *list);

/* Adds them to the holdings if a cgroup's limit counts them, and else notes their size in the trace. */
void huge_pages_end(struct huge_pages *huge, struct sites *sites, bool has_cgroup_limit, struct table *holdings);
