/* The objects of shared memory, and each process's view of them: how much of each it maps.
 *
 * Pages that are mapped once add up; of those mapped more often, the largest view is taken to hold the others. A view
 * is kept until its process is measured again. What others do cannot change how much it maps, but only whether it maps
 * those pages alone. That matters to the sum only where the largest shared view has changed.
 */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/regions.h"
#include "recorder/linux/tmpfs.h"

enum {
    MAX_SHARED_OBJECTS = 16384, /* bounds the recorder's memory; the rest are summed by name or by stack */
    SYSV_DEVICE = 1,            /* keeps the ids of segments apart from the inodes of other objects */
};

struct shared_mapping {
    const struct region *region;
    const char *path;
    uint32_t stack;
    uint64_t start, size;
    uint64_t private_bytes, shared_bytes; /* resident: mapped here alone, and elsewhere too */
    bool is_trusted;                      /* those are from an earlier scan */
    bool is_pinned;                       /* its process counts the pages that it alone maps */
    bool is_locked;                       /* pinned, so that pages which are not mapped yet are pinned too */
    bool is_drivers;                      /* pinned, and made by the driver */
};

/* What is pinned of one object. Several processes may pin the same pages, as the ranks on one node do. */
struct shared_pins {
    uint64_t size;
    uint64_t private_bytes; /* counted by the process that maps them */
    uint64_t shared_bytes;  /* mapped more than once */
    uint64_t other_bytes;   /* those, and what is pinned but not mapped, if it is in memory at all */
};

/* Of one process, or of all. */
struct shared_view {
    uint64_t size, private_bytes, shared_bytes;
    uint64_t reach;   /* the furthest offset that is mapped */
    uint64_t members; /* of a batch, which stands for many objects; otherwise 0 */
    struct shared_pins pins;
    uint32_t pinner, pin_stack;
    bool is_drivers; /* it stays pinned until it is gone, though the hooks report its release sooner */
};

struct shared_object {
    char *path;
    uint32_t creator, stack; /* the first process that was seen with it */
    uint64_t generation;     /* of the last snapshot that saw it */
    uint64_t file_bytes, most_mapped_bytes;
    uint64_t settled_shared_bytes; /* the largest shared view in the snapshot before */
    bool has_file_bytes;           /* its size in RAM is known without its mappings */
    bool is_old;                   /* unchanged since before the job, so probably charged elsewhere */
    struct shared_view all;
};

/* Who has mapped files for which there was no room. */
struct mapper {
    uint32_t process, stack;
};

struct shared_objects {
    struct table by_key;  /* of struct shared_object */
    struct table mappers; /* by the hash of the files' label */
    uint64_t generation;  /* counts the snapshots */
    bool any_is_reshared;
};

static inline uint64_t shared_object_key(dev_t device, uint64_t inode)
{
    return hash_pair(device, inode) | 1;
}

/* Counts an object as seen in this snapshot. NULL if there is no room for it. */
struct shared_object *shared_objects_see(struct shared_objects *objects, uint64_t key, const char *path,
                                         uint32_t process);

/* A scan forgets the process's views, and adds its mappings. */
void shared_objects_forget_views(struct process *process);
void shared_objects_add_mapping(struct shared_objects *objects, struct tmpfs *tmpfs, struct process *process,
                                const struct shared_mapping *mapping);

/* Zeroes, unless files with this label are mapped and have no room. */
struct mapper shared_objects_mapper(const struct shared_objects *objects, const char *label);

/* Sums the views of all processes, and counts their objects as seen. */
void shared_objects_sum_views(struct shared_objects *objects, const struct processes *processes);

/* Of that sum. The views are estimates, and of different moments, so it is held to what can be mapped at all. */
static inline uint64_t shared_object_mapped_bytes(const struct shared_object *object)
{
    const struct shared_view *all = &object->all;
    return min_u64(all->private_bytes + all->shared_bytes, all->members ? UINT64_MAX : all->reach);
}

/* After that: whether the process has a view from an earlier snapshot that may now be wrong. */
bool shared_objects_have_outdated(const struct shared_objects *objects, const struct process *process);
