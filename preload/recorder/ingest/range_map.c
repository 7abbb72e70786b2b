/* A treap: a search tree by address, and a heap by a pseudo-random priority, which keeps it shallow. */
#include "recorder/ingest/range_map.h"

#include "memtrace/containers.h"

struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    struct range *found = NULL;
    for (struct range *node = map->root; node; node = node->end > address ? node->left : node->right)
        if (node->end > address)
            found = node;
    return found;
}

/* The link that points to the range with this start, or to where a range with this priority belongs. */
static struct range **descend(struct range_map *map, uint64_t start, uint32_t priority)
{
    struct range **link = &map->root;
    while (*link && (*link)->start != start && (*link)->priority >= priority)
        link = start < (*link)->start ? &(*link)->left : &(*link)->right;
    return link;
}

struct range *range_map_insert(struct range_map *map, const struct range *range)
{
    struct range *node = allocate_zeroed(1, sizeof *node);
    *node = *range;
    node->priority = (uint32_t)hash_pair(++map->insertions, 0);
    struct range **link = descend(map, node->start, node->priority), **lower = &node->left, **higher = &node->right;
    for (struct range *rest = *link; rest;) {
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

static void erase(struct range_map *map, struct range *node)
{
    struct range **link = descend(map, node->start, 0), *lower = node->left, *higher = node->right;
    while (lower && higher) {
        if (lower->priority >= higher->priority) {
            *link = lower;
            link = &lower->right;
            lower = lower->right;
        } else {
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

        if (keeps_lower)
            node->end = start;
        else if (keeps_upper)
            node->start = end;
        else
            erase(map, node);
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

static struct range *copy_tree(const struct range *node)
{
    if (!node)
        return NULL;
    struct range *copy = allocate_zeroed(1, sizeof *copy);
    *copy = *node;
    copy->block.id = 0;
    copy->left = copy_tree(node->left);
    copy->right = copy_tree(node->right);
    return copy;
}

struct range_map range_map_copy(const struct range_map *map)
{
    return (struct range_map){.root = copy_tree(map->root), .count = map->count, .insertions = map->insertions};
}

static void free_tree(struct range *node)
{
    if (node) {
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
