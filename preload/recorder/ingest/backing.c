#include "recorder/ingest/backing.h"

#include "recorder/ingest/sites.h"

static void set_role(struct range *range, enum site_role role)
{
    range->block.site = site_for(role, site_stack(range->block.site), NULL, NULL);
}

void backing_disown(struct space *space, const struct block *intent)
{
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++)
        RANGE_MAP_FOR_EACH (range, &space->layers[layer])
            if (range->block.site == intent->site && range->block.born_us >= intent->born_us &&
                !(range->flags & BLOCK_SHARED))
                set_role(range, space_role_of(range->flags & ~(unsigned)BLOCK_PINNED, EXACT_BLOCK_BYTES));
}

void backing_claim(struct space *space, uint64_t address)
{
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++) {
        struct range *outer = range_map_next(&space->layers[layer], address);
        if (outer && outer->start <= address && (outer->flags & BLOCK_PINNED))
            set_role(outer, ROLE_PINNED);
    }
}

void backing_drop_shared(struct space *child)
{
    struct range_map *mappings = &child->layers[LAYER_MAPPINGS];
    uint64_t end = 0;
    for (const struct range *range; (range = range_map_next(mappings, end));) {
        uint64_t start = range->start;
        end = range->end;
        if (range->flags & BLOCK_SHARED)
            range_map_remove(&child->layers[LAYER_PINS], start, end, NULL, NULL);
        if ((range->flags & BLOCK_SHARED) && (range->flags & BLOCK_PINNED))
            range_map_remove(mappings, start, end, NULL, NULL);
    }
}
