/* What the GPU libraries have given this process that concerns host memory. Any thread may use it, without a lock. */
#pragma once

#include "hooks/base/hooks.h"

enum gpu_item_kind {
    ITEM_BLOCK = 1, /* by address */
    ITEM_HANDLE,    /* physical host memory, which lasts while a reference or a view does */
    ITEM_VIEW,      /* by address; its owner is a handle */
    ITEM_POOL,      /* one that gives out host or managed memory */
    ITEM_PRIMARY,   /* by device; its owner is the device's primary context */
};

enum { DEVICE_UNKNOWN = -1, DEVICE_NONE = -2 /* the block outlives every context */ };

struct gpu_item {
    enum gpu_item_kind kind;
    uint64_t id;
    uint64_t size, stack_key, born_ns;
    uint64_t owner; /* of a block: its context, or 0 */
    int device;
    unsigned flags; /* enum pin_flag */
    _Atomic int references;
};

/* Replaces an item of the same kind and id. False if there is no memory for it. */
bool gpu_table_add(const struct gpu_item *item);

/* The memory stays readable even if another thread removes the item. */
struct gpu_item *gpu_table_find(enum gpu_item_kind kind, uint64_t id);

/* Of the threads that race to remove one item, one gets true. */
bool gpu_table_remove(enum gpu_item_kind kind, uint64_t id);

/* The next item of this kind, or NULL. `cursor` starts at 0. */
struct gpu_item *gpu_table_next(enum gpu_item_kind kind, size_t *cursor);
