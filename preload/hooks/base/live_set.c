/* The set is a series of bucket tables, each four times the size of the one before and mapped when first needed.
 * A block goes into the newest table whose bucket has a free slot, and never moves; a lookup reads its bucket in each.
 * A slot holds the address, and the size as a small float in its top bits.
 *
 * An entry of the filter that has had just one block holds that block's fingerprint, which spares its neighbours the
 * lookup. Otherwise it holds a count, above COUNTED.
 *
 * With each new table, a larger filter is filled from the set while other threads go on. It may then count a block
 * twice, which costs a needless lookup, but never misses one. A thread may still be reading the old filter, which
 * therefore stays. */
#include "hooks/base/live_set.h"

#define PARKED (UINT64_C(1) << (ADDRESS_BITS - 1)) /* in a slot; no address reaches so high */

enum {
    COUNTED = 128,
    SATURATED = UINT8_MAX,
    BUCKET_SLOTS = 8,                /* one cache line */
    FIRST_BUCKETS = 64,              /* one page, which is all that a short command needs */
    LEVELS = 12,                     /* room for two billion blocks */
    MANTISSA_BITS = 4,               /* with six of exponent, what the address leaves */
    ADDRESS_BITS = 54,               /* of 57, for blocks are aligned to 8 bytes */
    FILTER_ENTRIES_PER_BUCKET = 256, /* of the newest table, which is far from full */
    FIRST_FILTER_ENTRIES = 1 << 17,
};

static union {
    struct live_filter filter;
    char bytes[sizeof(struct live_filter) + FIRST_FILTER_ENTRIES];
} first_filter SET_ASIDE;

static union {
    struct live_filter filter;
    char bytes[sizeof(struct live_filter) + 1];
} full_filter;

_Atomic(struct live_filter *) live_filter = &first_filter.filter;
static _Atomic(struct live_filter *) newest_filter = &first_filter.filter; /* another while that is being filled */

static SET_ASIDE _Atomic uint64_t first_level[FIRST_BUCKETS * BUCKET_SLOTS];
static _Atomic(void *) levels[LEVELS] = {first_level};
static _Atomic unsigned level_count = 1; /* all of which are mapped */

void live_filter_pin_all(void)
{
    full_filter.filter.entries[0] = SATURATED;
    live_filter = &full_filter.filter;
}

static uint8_t fingerprint_of(uintptr_t address)
{
    /* Of the bits that a slot keeps, but for the one that marks it as parked. */
    return (uint8_t)(1 + (address >> 3 & (PARKED - 1)) % (COUNTED - 1));
}

static void count_in(struct live_filter *filter, uintptr_t address)
{
    _Atomic uint8_t *entry = live_filter_entry(filter, address);
    uint8_t was = atomic_load_explicit(entry, memory_order_relaxed), own = fingerprint_of(address);
    while (was != SATURATED &&
           !atomic_compare_exchange_weak(entry, &was, (uint8_t)(!was ? own : max_u64(was, COUNTED + 1) + 1))) {
    }
}

static void count_out(struct live_filter *filter, uintptr_t address)
{
    _Atomic uint8_t *entry = live_filter_entry(filter, address);
    uint8_t was = atomic_load_explicit(entry, memory_order_relaxed);
    while (was != SATURATED && !atomic_compare_exchange_weak(entry, &was, (uint8_t)(was > COUNTED + 1 ? was - 1 : 0))) {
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

static void fill_filter(struct live_filter *filter)
{
    for (unsigned level = 0; level < level_count; level++) {
        const _Atomic uint64_t *table = levels[level];
        for (size_t slot = 0; slot < buckets_of(level) * BUCKET_SLOTS; slot++) {
            uint64_t value = table[slot];
            if (value)
                count_in(filter, value << (64 - ADDRESS_BITS) >> (64 - ADDRESS_BITS - 3));
        }
    }
}

static void grow_filter(size_t entries)
{
    struct live_filter *old = live_filter, *expected = old;
    if (entries <= old->mask + 1 || old != newest_filter)
        return;
    _Atomic(void *) memory;
    atomic_init(&memory, NULL);
    struct live_filter *filter = map_once(&memory, sizeof *filter + entries);
    if (!filter)
        return;
    filter->mask = entries - 1;
    if (atomic_compare_exchange_strong(&newest_filter, &expected, filter)) {
        fill_filter(filter);
        live_filter = filter;
    } else {
        syscall(SYS_munmap, filter, sizeof *filter + entries);
    }
}

static RARE_PATH bool add_level(unsigned level)
{
    if (level == LEVELS || !map_once(&levels[level], buckets_of(level) * BUCKET_SLOTS * sizeof(uint64_t)))
        return false;
    if (atomic_compare_exchange_strong(&level_count, &(unsigned){level}, level + 1))
        grow_filter(buckets_of(level) * FILTER_ENTRIES_PER_BUCKET);
    return true;
}

static void count_new_block(const void *block)
{
    if (UNLIKELY(!atomic_load_explicit(&first_filter.filter.mask, memory_order_relaxed)))
        first_filter.filter.mask = FIRST_FILTER_ENTRIES - 1; /* an initializer would put all its zeroes into the file */
    struct live_filter *newest = newest_filter, *current = live_filter;
    count_in(current, (uintptr_t)block);
    if (newest != current)
        count_in(newest, (uintptr_t)block);
}

live_slot *live_set_add(const void *block, uint64_t size)
{
    uint64_t key = key_of(block), value = pack_size(size) << ADDRESS_BITS | key;
    unsigned count;
    do {
        count = level_count;
        for (unsigned level = count; level--;) {
            _Atomic uint64_t *bucket = bucket_of(levels[level], level, key);
            for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
                uint64_t empty = 0;
                if (!bucket[slot] && atomic_compare_exchange_strong(&bucket[slot], &empty, value)) {
                    count_new_block(block);
                    return &bucket[slot];
                }
            }
        }
    } while (add_level(count));
    return NULL;
}

static inline live_slot *find_slot(const void *block)
{
    uint64_t key = key_of(block);
    for (unsigned level = level_count; key && level--;) {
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
    const live_slot *slot = find_slot(block);
    return slot ? unpack_size(*slot >> ADDRESS_BITS) : 0;
}

static inline uint64_t empty_slot(live_slot *slot, const void *block)
{
    struct live_filter *filter = live_filter; /* one that is finished later may not have seen the block */
    uint64_t size = unpack_size(atomic_exchange(slot, 0) >> ADDRESS_BITS);
    count_out(filter, (uintptr_t)block);
    return size;
}

uint64_t live_set_remove(const void *block)
{
    uint8_t entry = *live_filter_entry(live_filter, (uintptr_t)block);
    live_slot *slot = entry > COUNTED || entry == fingerprint_of((uintptr_t)block) ? find_slot(block) : NULL;
    return slot ? empty_slot(slot, block) : 0;
}

static uint64_t unsent_value(const void *block)
{
    return pack_size(LIVE_UNSENT) << ADDRESS_BITS | key_of(block);
}

/* A growing filter still counts it. */
bool live_slot_park(live_slot *slot, const void *block)
{
    uint64_t unsent = unsent_value(block);
    return atomic_compare_exchange_strong(slot, &unsent, unsent ^ PARKED);
}

void live_slot_resume(live_slot *slot, const void *block)
{
    atomic_store_explicit(slot, unsent_value(block), memory_order_release);
}

void live_slot_give_up(live_slot *slot, const void *block)
{
    empty_slot(slot, block);
}

bool live_set_mark_sent(const void *block, uint64_t size)
{
    live_slot *slot = find_slot(block);
    uint64_t unsent = unsent_value(block);
    return slot && atomic_compare_exchange_strong(slot, &unsent, pack_size(size) << ADDRESS_BITS | key_of(block));
}
