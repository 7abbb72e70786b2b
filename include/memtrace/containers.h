/* Allocation that cannot fail, growing arrays and a hash table. Not for hooks. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "memtrace/base.h"

/* Says that memory has run out, and why if that is known. */
__attribute__((noreturn)) void exit_for_memory(void);

/* These end the program that way. */
__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) char *copy_text(const char *text);
__attribute__((returns_nonnull)) char *copy_span(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *format_text(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *format_text_list(const char *format, va_list arguments);

/* A growing array. All zeroes is an empty one; growth moves the items. */
#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

__attribute__((returns_nonnull)) void *vector_reserve(void *items, size_t *capacity, size_t count, size_t item_size);

/* Appends an item, and gives its address. */
#define vector_push(vector, ...)                                                                                       \
    ((vector)->items = vector_reserve((vector)->items, &(vector)->capacity, (vector)->count + 1,                       \
                                      sizeof(__typeof__(*(vector)->items))),                                           \
     (vector)->items[(vector)->count] = (__VA_ARGS__), &(vector)->items[(vector)->count++])

#define vector_free(vector) (free((vector)->items), memset((vector), 0, sizeof *(vector)))
#define vector_sort(vector, compare)                                                                                   \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) : (void)0)

#define FOR_EACH(item, vector)                                                                                         \
    for (__typeof__ (&*(vector)->items)(item) = (vector)->items; (item) && (item) < (vector)->items + (vector)->count; \
         (item)++)

#define vector_append(vector, more)                                                                                    \
    FOR_EACH (appended, more)                                                                                          \
    vector_push(vector, *appended)

/* A hash table from 64-bit keys other than 0 to values of one size. Insertion moves the values. */
struct table {
    size_t value_size;
    size_t count, capacity, removed;
    unsigned char *slots;
};

#define TABLE_OF(type) ((struct table){.value_size = sizeof(type)})

/* Makes room for so many keys in a table that has never had one. */
void table_expect(struct table *table, size_t count);

void *table_find(const struct table *table, uint64_t key);

/* The key's value, which is added as zeroes if it is new. */
__attribute__((returns_nonnull)) void *table_at(struct table *table, uint64_t key);

/* `value` is what table_find or table_at gave. */
void table_remove(struct table *table, void *value);

uint64_t table_key(const void *value);
void *table_next(const struct table *table, const void *previous);
struct table table_copy(const struct table *table);
void table_clear(struct table *table);
void table_free(struct table *table);

#define TABLE_FOR_EACH(type, value, table)                                                                             \
    for (__typeof__(type) *(value) = table_next(table, NULL); value; (value) = table_next(table, value))
