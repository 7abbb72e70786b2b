#include "recorder/linux/slab_estimate.h"

#include <fcntl.h>
#include <stdlib.h>

#include "recorder/linux/procfs.h"

#define STEP_BYTES (2 * MIB) /* a smaller change is lost in the batches in which the kernel charges and counts */
#define LONGEST_STEP_NS (5 * SECOND_NS) /* over longer, what other jobs do to the node's cache adds up */
#define BYTES_PER_NAME (2 * KIB)        /* above a dentry with the inode of any common file system */
#define USUAL_KERNEL_BYTES (8 * MIB)    /* at the start, so much may be the tables and stacks of the job's processes */

struct node_slab read_node_slab(void)
{
    char text[128], *unused;
    read_file_at(AT_FDCWD, "/proc/sys/fs/dentry-state", text, sizeof text);
    strtoull(text, &unused, 10);
    return (struct node_slab){read_node_memory("SReclaimable"), strtoull(unused, NULL, 10)};
}

bool slab_estimate_is_stale(const struct slab_estimate *estimate, uint64_t kernel_bytes, uint64_t time_ns)
{
    return !estimate->time_ns || distance(kernel_bytes, estimate->kernel_bytes) >= STEP_BYTES ||
           time_ns - estimate->time_ns >= LONGEST_STEP_NS;
}

/* The most by which the node's cache can be larger in the one than in the other. */
static uint64_t lead_bytes(struct node_slab one, struct node_slab other)
{
    return max_u64(excess(one.reclaimable_bytes, other.reclaimable_bytes),
                   excess(one.unused_names, other.unused_names) * BYTES_PER_NAME);
}

void slab_estimate_update(struct slab_estimate *estimate, uint64_t kernel_bytes, struct node_slab node,
                          uint64_t time_ns)
{
    /* What is there at the start was left by earlier commands of the job, and nearly all that outlives one is cache. */
    uint64_t before_bytes = estimate->time_ns ? estimate->kernel_bytes : USUAL_KERNEL_BYTES;
    uint64_t gained_bytes = min_u64(excess(kernel_bytes, before_bytes), lead_bytes(node, estimate->node)),
             lost_bytes = min_u64(excess(before_bytes, kernel_bytes), lead_bytes(estimate->node, node));
    uint64_t droppable_bytes = excess(estimate->droppable_bytes + gained_bytes, lost_bytes);
    *estimate = (struct slab_estimate){min_u64(droppable_bytes, kernel_bytes), kernel_bytes, time_ns, node};
}
