/* Disjoint address ranges in order, each a block or what is left of one.
 *
 * A copy of a map shares the ranges that neither has taken out or cut. So what is written into a range in place must
 * hold for every process that has inherited it. */
#pragma once

#include "memtrace/base.h"

struct block {
    uint64_t id; /* of its record in the trace, which only its origin ends; 0 if it has none */
    uint64_t born_us;
    uint32_t site, origin; /* origin: the process that allocated it */
};

enum { PRIORITY_BITS = 20, THREAD_BITS = 12 };

struct range {
    uint64_t start, end;
    struct block block;
    uint16_t flags;   /* enum event_flag */
    bool is_run;      /* it and those below it in the tree are alike, and lie side by side */
    uint8_t fullness; /* see estimates_add_block */
    uint32_t priority : PRIORITY_BITS;
    uint32_t thread : THREAD_BITS; /* the end of the number of the one that allocated a heap block */
    uint32_t links;                /* that lead to it, from maps and from other ranges */
    uint32_t count;                /* of it and those below it; 0 says that they have changed since */
    uint64_t bytes;
    uint64_t newest_us; /* no block below it in the tree was born later */
    struct range *left, *right;
};

/* All zeroes is an empty one. */
struct range_map {
    struct range *root;
    size_t count;
    uint64_t insertions; /* seeds the priorities */
};

/* Is given each part that is taken out. Its block has its id only if nothing of it is left. */
typedef void range_visitor(const struct range *range, void *context);

/* Takes [start, end) out, cutting the ranges that it overlaps. `removed` may be NULL. */
void range_map_remove(struct range_map *map, uint64_t start, uint64_t end, range_visitor *removed, void *context);

/* Adds a copy of a range that overlaps none. */
struct range *range_map_insert(struct range_map *map, const struct range *range);

/* The first range that ends after the address, or NULL. */
struct range *range_map_next(const struct range_map *map, uint64_t address);

/* Ranges of one site and of like sizes, with less than RUN_GAP_BYTES between neighbours. */
#define RUN_GAP_BYTES (8 * KIB) /* above what malloc puts between two large blocks */

struct range_run {
    const struct range *root;
    uint64_t start, end;
};

/* The range with so many before it in the run. */
const struct range *range_run_at(const struct range_run *run, uint64_t index);

/* Visits, in order, the ranges that overlap [start, end) and were born at `since_us` or later. The others cost nothing.
 */
struct range_query {
    uint64_t start, end, since_us;
    void (*visit)(struct range *range, void *context);
    void *context;

    /* If given, it is offered long runs. Where it takes one, those ranges are not visited, and so cost nothing either.
     */
    bool (*take_run)(const struct range_run *run, void *context);
};

void range_map_visit(const struct range_map *map, const struct range_query *query);

/* Takes no time, however large the map is. */
struct range_map range_map_copy(const struct range_map *map);
void range_map_free(struct range_map *map);

#define RANGE_MAP_FOR_EACH(item, map)                                                                                  \
    for (struct range * (item) = range_map_next(map, 0); item; (item) = range_map_next(map, (item)->end))
