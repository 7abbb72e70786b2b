#include "recorder/ingest/placeless.h"

#include "recorder/ingest/backing.h"
#include "recorder/ingest/block_records.h"
#include "recorder/ingest/sites.h"

void placeless_remove(struct space *space, uint64_t key, uint64_t time_us)
{
    struct placeless_block *entry = table_find(&space->placeless, key);
    if (entry) {
        block_write_release(&entry->block, time_us);
        table_remove(&space->placeless, entry);
    }
}

static bool is_pinning(const struct placeless_block *entry)
{
    return entry && entry->is_intent && site_role(entry->block.site) == ROLE_PINNED;
}

void placeless_add(struct space *space, uint64_t key, struct placeless_block placeless, unsigned flags)
{
    struct placeless_block *entry = table_find(&space->placeless, key);
    if (is_pinning(entry) && is_pinning(&placeless) && entry->block.site == placeless.block.site) {
        entry->inner_intents++;
        entry->size = max_u64(entry->size, placeless.size);
        return;
    }
    placeless_remove(space, key, placeless.block.born_us);
    entry = table_at(&space->placeless, key);
    *entry = placeless;
    if (flags & BLOCK_URGENT)
        block_write(space, &entry->block, entry->size, 0);
}

void placeless_end_intent(struct space *space, uint64_t key, uint64_t time_us)
{
    struct placeless_block *entry = table_find(&space->placeless, key);
    if (entry && entry->inner_intents) {
        entry->inner_intents--;
        return;
    }
    if (entry && entry->has_private_blocks)
        backing_disown(space, &entry->block);
    placeless_remove(space, key, time_us);
}
