/* Open addressing in groups of eight slots. A slot is a key and then its value. After the slots comes one mark for
 * each, with seven bits of its key's hash, so that a whole group is searched by a few operations on one word. A search
 * ends at the first group that has never been full. */
#include "memtrace/containers.h"

#define EACH_MARK UINT64_C(0x0101010101010101)

enum { GROUP_SLOTS = 8, MARK_UNUSED = 0, MARK_REMOVED = 1, MARK_TAKEN = 0x80 };

static size_t slot_size(const struct table *table)
{
    return sizeof(uint64_t) + round_up(table->value_size, sizeof(uint64_t));
}

static uint64_t *slot_at(const struct table *table, size_t index)
{
    return (uint64_t *)(void *)(table->slots + index * slot_size(table));
}

static size_t index_of(const struct table *table, const void *value)
{
    return (size_t)((const unsigned char *)value - table->slots) / slot_size(table);
}

static unsigned char *marks_of(const struct table *table)
{
    return (unsigned char *)slot_at(table, table->capacity);
}

static uint64_t group_marks(const struct table *table, size_t first)
{
    uint64_t marks;
    memcpy(&marks, marks_of(table) + first, sizeof marks);
    return marks;
}

/* Sets the top bit of each mark that is the wanted one, and perhaps of a later one that differs in its lowest bit. */
static uint64_t matches(uint64_t marks, unsigned char wanted)
{
    marks ^= EACH_MARK * wanted;
    return (marks - EACH_MARK) & ~marks & EACH_MARK * MARK_TAKEN;
}

static size_t first_match(uint64_t found)
{
    return (size_t)__builtin_ctzll(found) / 8;
}

/* Each size has its own order. Otherwise, filling one table in the order of a larger one would take quadratic time. */
static uint64_t hash_of(const struct table *table, uint64_t key)
{
    return hash_add(table->capacity * UINT64_C(0xd6e8feb86659fd93), key);
}

static unsigned char mark_of(uint64_t hash)
{
    return (unsigned char)(hash >> 57 | MARK_TAKEN);
}

static size_t group_at(const struct table *table, uint64_t position)
{
    return position & (table->capacity - GROUP_SLOTS);
}

static inline uint64_t *search(const struct table *table, uint64_t key, uint64_t hash)
{
    for (size_t first = group_at(table, hash);; first = group_at(table, first + GROUP_SLOTS)) {
        uint64_t marks = group_marks(table, first);
        for (uint64_t found = matches(marks, mark_of(hash)); found; found &= found - 1) {
            uint64_t *slot = slot_at(table, first + first_match(found));
            if (LIKELY(*slot == key))
                return slot;
        }
        if (LIKELY(matches(marks, MARK_UNUSED)))
            return NULL;
    }
}

static inline size_t free_index(const struct table *table, uint64_t hash)
{
    for (size_t first = group_at(table, hash);; first = group_at(table, first + GROUP_SLOTS)) {
        uint64_t found = ~group_marks(table, first) & EACH_MARK * MARK_TAKEN;
        if (LIKELY(found))
            return first + first_match(found);
    }
}

void table_expect(struct table *table, size_t count)
{
    table->capacity = GROUP_SLOTS;
    while (count * 8 >= table->capacity * 5)
        table->capacity *= 2;
    table->slots = allocate_zeroed(table->capacity, slot_size(table) + 1);
}

/* Grows the table, or only clears away what was removed. */
static void rebuild(struct table *table)
{
    struct table old = *table;
    if (old.count * 8 >= old.capacity * 5)
        table->capacity = max_u64(old.capacity, GROUP_SLOTS) * 2;
    table->removed = 0;
    table->slots = allocate_zeroed(table->capacity, slot_size(table) + 1);
    for (size_t from = 0; from < old.capacity; from++) {
        if (marks_of(&old)[from] & MARK_TAKEN) {
            uint64_t hash = hash_of(table, *slot_at(&old, from));
            size_t to = free_index(table, hash);
            marks_of(table)[to] = mark_of(hash);
            memcpy(slot_at(table, to), slot_at(&old, from), slot_size(table));
        }
    }
    free(old.slots);
}

void *table_find(const struct table *table, uint64_t key)
{
    uint64_t *slot = table->count ? search(table, key, hash_of(table, key)) : NULL;
    return slot ? slot + 1 : NULL;
}

void *table_at(struct table *table, uint64_t key)
{
    if (UNLIKELY((table->count + table->removed + 1) * 4 > table->capacity * 3))
        rebuild(table);
    uint64_t hash = hash_of(table, key), *slot = search(table, key, hash);
    if (slot)
        return slot + 1;
    size_t index = free_index(table, hash);
    slot = slot_at(table, index);
    if (key) {
        table->removed -= marks_of(table)[index] == MARK_REMOVED;
        marks_of(table)[index] = mark_of(hash);
        table->count++;
    }
    *slot = key;
    return memset(slot + 1, 0, table->value_size);
}

void table_remove(struct table *table, void *value)
{
    size_t index = index_of(table, value);
    bool has_been_full = !matches(group_marks(table, group_at(table, index)), MARK_UNUSED);
    marks_of(table)[index] = has_been_full ? MARK_REMOVED : MARK_UNUSED;
    table->removed += has_been_full;
    table->count--;
}

uint64_t table_key(const void *value)
{
    return ((const uint64_t *)value)[-1];
}

void *table_next(const struct table *table, const void *previous)
{
    for (size_t index = previous ? index_of(table, previous) + 1 : 0; index < table->capacity; index++)
        if (marks_of(table)[index] & MARK_TAKEN)
            return slot_at(table, index) + 1;
    return NULL;
}

struct table table_copy(const struct table *table)
{
    struct table copy = *table;
    if (table->slots) {
        copy.slots = allocate_zeroed(table->capacity, slot_size(table) + 1);
        memcpy(copy.slots, table->slots, table->capacity * (slot_size(table) + 1));
    }
    return copy;
}

void table_clear(struct table *table)
{
    if (table->count || table->removed)
        memset(marks_of(table), MARK_UNUSED, table->capacity);
    table->count = table->removed = 0;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){.value_size = table->value_size};
}
