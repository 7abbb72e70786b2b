/* A series of bucket tables, each twice the size of the one before and mapped when first needed. An item goes into the
 * first whose bucket has a free slot, and never moves. */
#include "hooks/gpu/table.h"

enum { FREE = 0, BEING_WRITTEN = 2 };
enum {
    BUCKET_SLOTS = 8,  /* what a lookup reads in each table */
    FIRST_SLOTS = 128, /* most jobs pin a few dozen blocks */
    LEVELS = 20,       /* room for a hundred million */
};

struct slot {
    _Atomic uint64_t key; /* odd while the item is valid */
    struct gpu_item item;
};

static _Atomic(void *) levels[LEVELS];

static uint64_t key_of(enum gpu_item_kind kind, uint64_t id)
{
    return hash_pair(kind, id) | 1;
}

static size_t slots_of(unsigned level)
{
    return (size_t)FIRST_SLOTS << level;
}

static struct slot *bucket_of(unsigned level, uint64_t key)
{
    return (struct slot *)levels[level] + hash_add(key, level) % (slots_of(level) / BUCKET_SLOTS) * BUCKET_SLOTS;
}

static struct slot *find_slot(uint64_t key)
{
    for (unsigned level = 0; level < LEVELS && levels[level]; level++)
        for (struct slot *slot = bucket_of(level, key), *end = slot + BUCKET_SLOTS; slot < end; slot++)
            if (slot->key == key)
                return slot;
    return NULL;
}

bool gpu_table_add(const struct gpu_item *item)
{
    uint64_t key = key_of(item->kind, item->id);
    gpu_table_remove(item->kind, item->id);
    for (unsigned level = 0; level < LEVELS && map_once(&levels[level], slots_of(level) * sizeof(struct slot));
         level++) {
        for (struct slot *slot = bucket_of(level, key), *end = slot + BUCKET_SLOTS; slot < end; slot++) {
            uint64_t found = FREE;
            if (atomic_compare_exchange_strong(&slot->key, &found, BEING_WRITTEN)) {
                slot->item = *item;
                slot->key = key;
                return true;
            }
        }
    }
    return false;
}

struct gpu_item *gpu_table_find(enum gpu_item_kind kind, uint64_t id)
{
    struct slot *slot = find_slot(key_of(kind, id));
    return slot ? &slot->item : NULL;
}

bool gpu_table_remove(enum gpu_item_kind kind, uint64_t id)
{
    uint64_t key = key_of(kind, id);
    struct slot *slot = find_slot(key);
    return slot && atomic_compare_exchange_strong(&slot->key, &key, FREE);
}

struct gpu_item *gpu_table_next(enum gpu_item_kind kind, size_t *cursor)
{
    size_t passed = 0;
    for (unsigned level = 0; level < LEVELS && levels[level]; passed += slots_of(level++)) {
        while (*cursor < passed + slots_of(level)) {
            struct slot *slot = (struct slot *)levels[level] + ((*cursor)++ - passed);
            if ((slot->key & 1) && slot->item.kind == kind)
                return &slot->item;
        }
    }
    return NULL;
}
