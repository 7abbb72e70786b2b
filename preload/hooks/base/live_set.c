/* The set is a series of bucket tables, each four times the size of the one before and mapped when first needed.
 * A block goes into the newest table whose bucket has a free slot, and never moves; a lookup reads its bucket in each.
 * A slot holds the address, and the size as a small float in its top bits.
 *
 * From the top down, an entry of the filter has the count of its blocks, the XOR of their tags, and a bit for each. So
 * where one block is left, its tag is known again: that clears the others' bits, and spares most frees the lookup.
 *
 * With each new table, a larger filter is filled from the set while other threads go on. It may then count a block
 * twice, which costs a needless lookup, but never misses one. A thread may still be reading the old filter, which
 * therefore stays. */
#include "hooks/base/live_set.h"

#define PARKED (UINT64_C(1) << (ADDRESS_BITS - 1)) /* in a slot; no address reaches so high */

enum {
    TAG_BITS = 5,
    TAGS = 1 << TAG_BITS,
    SATURATED = UINT16_MAX >> LIVE_FILTER_BITS >> TAG_BITS, /* a count that stays for good */
    BUCKET_SLOTS = 8,                                       /* one cache line */
    FIRST_BUCKETS = 64,                                     /* one page, which is all that a short command needs */
    LEVELS = 12,                                            /* room for two billion blocks */
    MANTISSA_BITS = 4,                                      /* with six of exponent, what the address leaves */
    ADDRESS_BITS = 54,                                      /* of 57, for blocks are aligned to 8 bytes */
    FILTER_ENTRIES_PER_BUCKET = 64,                         /* of the newest table, which is far from full */
    FIRST_FILTER_ENTRIES = 1 << 16,
};

static union {
    struct live_filter filter;
    char bytes[sizeof(struct live_filter) + FIRST_FILTER_ENTRIES * sizeof(uint16_t)];
} first_filter SET_ASIDE;

static union {
    struct live_filter filter;
    char bytes[sizeof(struct live_filter) + sizeof(uint16_t)];
} full_filter;

_Atomic(struct live_filter *) live_filter = &first_filter.filter;
static _Atomic(struct live_filter *) newest_filter = &first_filter.filter; /* another while that is being filled */

static SET_ASIDE _Atomic uint64_t first_level[FIRST_BUCKETS * BUCKET_SLOTS];
static _Atomic(void *) levels[LEVELS] = {first_level};
static _Atomic unsigned level_count = 1; /* all of which are mapped */

void live_filter_pin_all(void)
{
    full_filter.filter.entries[0] = UINT16_MAX;
    live_filter = &full_filter.filter;
}

/* The number of its bit, and a hash of what a slot keeps of the address, but for the mark of being parked. */
static unsigned tag_of(uintptr_t address)
{
    unsigned hash = (unsigned)hash_add(0, address >> 3 & (PARKED - 1));
    return (hash * LIVE_FILTER_BITS + live_filter_bit(address)) % TAGS;
}

static unsigned count_of(unsigned entry)
{
    return entry >> LIVE_FILTER_BITS >> TAG_BITS;
}

static unsigned tags_of(unsigned entry)
{
    return (entry >> LIVE_FILTER_BITS) % TAGS;
}

/* With one block more or less. */
static uint16_t changed_entry(unsigned entry, unsigned tag, bool adds)
{
    unsigned count = adds ? count_of(entry) + 1 : count_of(entry) - 1, tags = tags_of(entry) ^ tag;
    unsigned bits = count == 1 ? 1U << tags % LIVE_FILTER_BITS : (uint8_t)entry | 1U << tag % LIVE_FILTER_BITS;
    return count_of(entry) == SATURATED ? UINT16_MAX
           : count                      ? (uint16_t)((count << TAG_BITS | tags) << LIVE_FILTER_BITS | bits)
                                        : 0;
}

static void count_in(struct live_filter *filter, uintptr_t address)
{
    _Atomic uint16_t *entry = live_filter_entry(filter, address);
    uint16_t was = 0; /* to read it first would take a second page fault */
    for (unsigned tag = tag_of(address); !atomic_compare_exchange_weak(entry, &was, changed_entry(was, tag, true));) {
    }
}

static void count_out(struct live_filter *filter, uintptr_t address)
{
    _Atomic uint16_t *entry = live_filter_entry(filter, address);
    uint16_t was = atomic_load_explicit(entry, memory_order_relaxed);
    for (unsigned tag = tag_of(address);
         was && !atomic_compare_exchange_weak(entry, &was, changed_entry(was, tag, false));) {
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

/* False if it is large enough, or another thread is at it and will make up for tables that came meanwhile. */
static bool grow_filter(void)
{
    size_t entries = buckets_of(level_count - 1) * FILTER_ENTRIES_PER_BUCKET;
    struct live_filter *old = live_filter, *expected = old;
    if (entries <= old->mask + 1 || old != newest_filter)
        return false;
    size_t size = sizeof *old + entries * sizeof *old->entries;
    _Atomic(void *) memory;
    atomic_init(&memory, NULL);
    struct live_filter *filter = map_once(&memory, size);
    if (!filter)
        return false;
    filter->mask = entries - 1;
    if (atomic_compare_exchange_strong(&newest_filter, &expected, filter)) {
        fill_filter(filter);
        live_filter = filter;
    } else {
        syscall(SYS_munmap, filter, size);
    }
    return true;
}

static RARE_PATH bool add_level(unsigned level)
{
    if (level == LEVELS || !map_once(&levels[level], buckets_of(level) * BUCKET_SLOTS * sizeof(uint64_t)))
        return false;
    if (atomic_compare_exchange_strong(&level_count, &(unsigned){level}, level + 1))
        while (grow_filter()) {
        }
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
                bool may_be_untouched = slot == 0 && level == count - 1; /* to read it would take a second fault */
                if ((may_be_untouched || !bucket[slot]) &&
                    atomic_compare_exchange_strong(&bucket[slot], &empty, value)) {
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
    unsigned entry = *live_filter_entry(live_filter, (uintptr_t)block);
    bool may_hold = count_of(entry) > 1 || (entry && tags_of(entry) == tag_of((uintptr_t)block));
    live_slot *slot = may_hold ? find_slot(block) : NULL;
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
