/* A treap: a search tree by address, and a heap by a pseudo-random priority, which keeps it shallow. */
#include "recorder/ingest/range_map.h"

#include "memtrace/containers.h"

enum { SHORTEST_RUN = 64 }; /* fewer ranges are as quickly visited one by one */

struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    struct range *found = NULL;
    for (struct range *node = map->root; node; node = node->end > address ? node->left : node->right)
        if (node->end > address)
            found = node;
    return found;
}

static uint64_t lowest_start(const struct range *node)
{
    while (node->left)
        node = node->left;
    return node->start;
}

static uint64_t highest_end(const struct range *node)
{
    while (node->right)
        node = node->right;
    return node->end;
}

static bool is_like(const struct range *first, const struct range *second)
{
    return first->block.site == second->block.site && first->block.origin == second->block.origin &&
           first->flags == second->flags &&
           __builtin_clzll(first->end - first->start) == __builtin_clzll(second->end - second->start);
}

/* Goes only where something has changed. */
static void sum_up(struct range *node)
{
    if (!node || node->count)
        return;
    struct range *left = node->left, *right = node->right;
    sum_up(left);
    sum_up(right);
    node->count = 1 + (left ? left->count : 0) + (right ? right->count : 0);
    node->bytes = node->end - node->start + (left ? left->bytes : 0) + (right ? right->bytes : 0);
    node->is_run =
        (!left || (left->is_run && is_like(node, left) && node->start - highest_end(left) < RUN_GAP_BYTES)) &&
        (!right || (right->is_run && is_like(node, right) && lowest_start(right) - node->end < RUN_GAP_BYTES));
}

const struct range *range_run_at(const struct range_run *run, uint64_t index)
{
    const struct range *node = run->root;
    for (uint64_t before; index != (before = node->left ? node->left->count : 0);) {
        node = index < before ? node->left : node->right;
        index -= index < before ? 0 : before + 1;
    }
    return node;
}

static bool is_taken_as_run(const struct range *node, const struct range_query *query)
{
    if (!query->take_run || !node->is_run || node->count < SHORTEST_RUN)
        return false;
    struct range_run run = {node, lowest_start(node), highest_end(node)};
    return run.start >= query->start && run.end <= query->end && query->take_run(&run, query->context);
}

static void visit_tree(struct range *node, const struct range_query *query)
{
    for (; node && node->newest_us >= query->since_us && !is_taken_as_run(node, query); node = node->right) {
        if (node->start > query->start)
            visit_tree(node->left, query);
        if (node->start >= query->end)
            return;
        if (node->end > query->start && node->block.born_us >= query->since_us)
            query->visit(node, query->context);
    }
}

void range_map_visit(const struct range_map *map, const struct range_query *query)
{
    if (query->take_run)
        sum_up(map->root);
    visit_tree(map->root, query);
}

static void add_link(struct range *node)
{
    if (node)
        node->links++;
}

/* Before a range, or anything below it, is changed. Gives the range, or a copy in its place if another map has it too.
 */
static struct range *own(struct range *node)
{
    if (node->links > 1) {
        struct range *copy = allocate_zeroed(1, sizeof *copy);
        *copy = *node;
        copy->links = 1;
        node->links--;
        add_link(copy->left);
        add_link(copy->right);
        node = copy;
    }
    node->count = 0;
    return node;
}

/* The link that points to the range with this start, or to where a range with this priority belongs. What lies on the
 * way there is about to change. */
static struct range **descend(struct range_map *map, uint64_t start, uint32_t priority, uint64_t born_us)
{
    struct range **link = &map->root;
    for (; *link && (*link)->start != start && (*link)->priority >= priority;
         link = start < (*link)->start ? &(*link)->left : &(*link)->right) {
        *link = own(*link);
        (*link)->newest_us = max_u64((*link)->newest_us, born_us);
    }
    return link;
}

struct range *range_map_insert(struct range_map *map, const struct range *range)
{
    struct range *node = allocate_zeroed(1, sizeof *node);
    *node = *range;
    node->count = 0;
    node->links = 1;
    node->priority = hash_pair(++map->insertions, 0) & ((1U << PRIORITY_BITS) - 1);
    struct range **link = descend(map, node->start, node->priority, node->block.born_us), **lower = &node->left,
                 **higher = &node->right;
    node->newest_us = max_u64(node->block.born_us, *link ? (*link)->newest_us : 0);
    for (struct range *rest = *link; rest;) {
        rest = own(rest);
        if (rest->start < node->start) {
            *lower = rest;
            lower = &rest->right;
            rest = rest->right;
        } else {
            *higher = rest;
            higher = &rest->left;
            rest = rest->left;
        }
    }
    *lower = *higher = NULL;
    map->count++;
    return *link = node;
}

static void erase(struct range_map *map, struct range **link)
{
    struct range *node = *link, *lower = node->left, *higher = node->right;
    while (lower && higher) {
        uint64_t newest_us = max_u64(lower->newest_us, higher->newest_us);
        if (lower->priority >= higher->priority) {
            lower = own(lower);
            lower->newest_us = newest_us;
            *link = lower;
            link = &lower->right;
            lower = lower->right;
        } else {
            higher = own(higher);
            higher->newest_us = newest_us;
            *link = higher;
            link = &higher->left;
            higher = higher->left;
        }
    }
    *link = lower ? lower : higher;
    map->count--;
    free(node);
}

void range_map_remove(struct range_map *map, uint64_t start, uint64_t end, range_visitor *removed, void *context)
{
    for (struct range *node; start < end && (node = range_map_next(map, start)) && node->start < end;) {
        struct range part = *node, upper = *node;
        part.start = max_u64(node->start, start);
        part.end = min_u64(node->end, end);
        bool keeps_lower = part.start != node->start, keeps_upper = part.end != node->end;
        if (keeps_lower || keeps_upper)
            part.block.id = 0;
        struct range **link = descend(map, node->start, 0, 0);
        node = *link = own(*link);

        if (keeps_lower)
            node->end = start;
        else if (keeps_upper)
            node->start = end;
        else
            erase(map, link);
        if (keeps_lower && keeps_upper) {
            upper.start = end;
            upper.block.id = 0;
            range_map_insert(map, &upper);
        }
        if (removed)
            removed(&part, context);
        start = part.end;
    }
}

struct range_map range_map_copy(const struct range_map *map)
{
    add_link(map->root);
    return *map;
}

static void free_tree(struct range *node)
{
    if (node && --node->links == 0) {
        free_tree(node->left);
        free_tree(node->right);
        free(node);
    }
}

void range_map_free(struct range_map *map)
{
    free_tree(map->root);
    *map = (struct range_map){0};
}
