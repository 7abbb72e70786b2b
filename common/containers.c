#include "memtrace/containers.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((returns_nonnull)) static void *or_exit(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        exit(1);
    }
    return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size));
}

char *copy_text(const char *text)
{
    return or_exit(strdup(text));
}

char *copy_span(const char *text, size_t length)
{
    return or_exit(strndup(text, length));
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}

void *vector_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (items && count <= *capacity)
        return items;
    *capacity = max_u64(count, max_u64(8, *capacity + *capacity / 2));
    return or_exit(realloc(items, *capacity * item_size));
}

/* Open addressing with linear probing. A slot is a key and then its value; key 0 marks a free one. */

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

/* Each size has its own order. Otherwise, filling one table in the order of a larger one would take quadratic time. */
static size_t home_of(const struct table *table, uint64_t key)
{
    return hash_add(table->capacity * UINT64_C(0xd6e8feb86659fd93), key) & (table->capacity - 1);
}

static uint64_t *probe(const struct table *table, uint64_t key)
{
    for (size_t index = home_of(table, key);; index = (index + 1) & (table->capacity - 1)) {
        uint64_t *slot = slot_at(table, index);
        if (*slot == key || *slot == 0)
            return slot;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->slots = allocate_zeroed(table->capacity, slot_size(table));
    for (size_t index = 0; index < old.capacity; index++) {
        const uint64_t *slot = slot_at(&old, index);
        if (*slot)
            memcpy(probe(table, *slot), slot, slot_size(table));
    }
    free(old.slots);
}

void *table_find(const struct table *table, uint64_t key)
{
    uint64_t *slot = table->count ? probe(table, key) : NULL;
    return slot && *slot ? slot + 1 : NULL;
}

void *table_at(struct table *table, uint64_t key)
{
    if ((table->count + 1) * 4 > table->capacity * 3)
        grow(table);
    uint64_t *slot = probe(table, key);
    if (!*slot) {
        memset(slot, 0, slot_size(table));
        *slot = key;
        table->count += key != 0;
    }
    return slot + 1;
}

void table_remove(struct table *table, void *value)
{
    size_t mask = table->capacity - 1, hole = index_of(table, value);
    for (size_t index = (hole + 1) & mask; *slot_at(table, index); index = (index + 1) & mask) {
        size_t home = home_of(table, *slot_at(table, index));
        if (((index - home) & mask) >= ((index - hole) & mask)) {
            memcpy(slot_at(table, hole), slot_at(table, index), slot_size(table));
            hole = index;
        }
    }
    *slot_at(table, hole) = 0;
    table->count--;
}

uint64_t table_key(const void *value)
{
    return ((const uint64_t *)value)[-1];
}

void *table_next(const struct table *table, const void *previous)
{
    for (size_t index = previous ? index_of(table, previous) + 1 : 0; index < table->capacity; index++)
        if (*slot_at(table, index))
            return slot_at(table, index) + 1;
    return NULL;
}

struct table table_copy(const struct table *table)
{
    struct table copy = *table;
    if (table->slots) {
        copy.slots = allocate_zeroed(table->capacity, slot_size(table));
        memcpy(copy.slots, table->slots, table->capacity * slot_size(table));
    }
    return copy;
}

void table_clear(struct table *table)
{
    if (table->count)
        memset(table->slots, 0, table->capacity * slot_size(table));
    table->count = 0;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){.value_size = table->value_size};
}
