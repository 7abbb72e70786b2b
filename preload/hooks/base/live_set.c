/* The set is a series of bucket tables, each four times the size of the one before and mapped when first needed.
 * A block goes into the first table whose bucket has a free slot, and never moves; a lookup reads its bucket in each.
 * A slot holds the address, and the size as a small float in its top bits. */
#include "hooks/base/live_set.h"

enum {
    SATURATED = UINT8_MAX,
    BUCKET_SLOTS = 8,   /* one cache line */
    FIRST_BUCKETS = 64, /* one page, which is all that a short command needs */
    LEVELS = 12,        /* room for two billion blocks */
    MANTISSA_BITS = 4,  /* with six of exponent, what the address leaves */
    ADDRESS_BITS = 54,  /* of 57, for blocks are aligned to 8 bytes */
};

_Atomic uint8_t live_filter[LIVE_FILTER_SIZE];

static _Atomic uint64_t first_level[FIRST_BUCKETS * BUCKET_SLOTS];
static _Atomic(void *) levels[LEVELS] = {first_level};

void live_filter_pin(const void *block)
{
    atomic_store(live_filter_entry(block), SATURATED);
}

void live_filter_pin_all(void)
{
    for (size_t i = 0; i < LIVE_FILTER_SIZE; i++)
        atomic_store_explicit(&live_filter[i], SATURATED, memory_order_relaxed);
}

static void count_in_filter(const void *block, int step)
{
    _Atomic uint8_t *entry = live_filter_entry(block);
    uint8_t count = atomic_load_explicit(entry, memory_order_relaxed);
    while (count != SATURATED && !atomic_compare_exchange_weak(entry, &count, (uint8_t)(count + step))) {
    }
}

static uint64_t key_of(const void *block)
{
    return ((uintptr_t)block >> 3) & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

static uint64_t pack_size(uint64_t size)
{
    size = max_u64(size, 1 << MANTISSA_BITS);
    unsigned exponent = 63 - (unsigned)__builtin_clzll(size) - MANTISSA_BITS;
    return (uint64_t)exponent << MANTISSA_BITS | ((size >> exponent) - (1 << MANTISSA_BITS));
}

static uint64_t unpack_size(uint64_t packed)
{
    return ((packed & ((1 << MANTISSA_BITS) - 1)) + (1 << MANTISSA_BITS)) << (packed >> MANTISSA_BITS);
}

static size_t buckets_of(unsigned level)
{
    return (size_t)FIRST_BUCKETS << (2 * level);
}

static _Atomic uint64_t *bucket_of(_Atomic uint64_t *table, unsigned level, uint64_t key)
{
    return table + (hash_add(0, key) & (buckets_of(level) - 1)) * BUCKET_SLOTS;
}

bool live_set_add(const void *block, uint64_t size)
{
    uint64_t key = key_of(block), value = pack_size(size) << ADDRESS_BITS | key;
    for (unsigned level = 0; level < LEVELS; level++) {
        _Atomic uint64_t *table = levels[level];
        if (!table && !(table = map_once(&levels[level], buckets_of(level) * BUCKET_SLOTS * sizeof *table)))
            return false;
        _Atomic uint64_t *bucket = bucket_of(table, level, key);
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
            uint64_t empty = 0;
            if (!bucket[slot] && atomic_compare_exchange_strong(&bucket[slot], &empty, value)) {
                count_in_filter(block, 1);
                return true;
            }
        }
    }
    return false;
}

static inline _Atomic uint64_t *find_slot(const void *block)
{
    uint64_t key = key_of(block);
    for (unsigned level = 0; key && level < LEVELS && levels[level]; level++) {
        _Atomic uint64_t *bucket = bucket_of(levels[level], level, key);
#pragma GCC unroll 8
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
            if (UNLIKELY((atomic_load_explicit(&bucket[slot], memory_order_relaxed) ^ key) << (64 - ADDRESS_BITS) == 0))
                return &bucket[slot];
    }
    return NULL;
}

uint64_t live_set_size(const void *block)
{
    const _Atomic uint64_t *slot = find_slot(block);
    return slot ? unpack_size(*slot >> ADDRESS_BITS) : 0;
}

uint64_t live_set_remove(const void *block)
{
    _Atomic uint64_t *slot = find_slot(block);
    if (!slot)
        return 0;
    uint64_t size = unpack_size(*slot >> ADDRESS_BITS);
    atomic_store_explicit(slot, 0, memory_order_relaxed);
    count_in_filter(block, -1);
    return size;
}
