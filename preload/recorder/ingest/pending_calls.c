#include "recorder/ingest/pending_calls.h"

static void set_role(struct space *space, struct range *range, enum site_role role)
{
    range->block.site = site_for(space->sites, role, site_stack(space->sites, range->block.site), NULL, NULL);
}

static void unpin_private_blocks(struct space *space, const struct block *call)
{
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++)
        RANGE_MAP_FOR_EACH (range, &space->layers[layer])
            if (range->block.site == call->site && range->block.born_us >= call->born_us &&
                !(range->flags & BLOCK_SHARED))
                set_role(space, range, space_role_of(range->flags & ~(unsigned)BLOCK_PINNED, EXACT_BLOCK_BYTES));
}

void pending_calls_claim(struct space *space, uint64_t address)
{
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++) {
        struct range *outer = range_map_next(&space->layers[layer], address);
        if (outer && outer->start <= address && (outer->flags & BLOCK_PINNED))
            set_role(space, outer, ROLE_PINNED);
    }
}

void pending_call_begin(struct space *space, uint64_t thread, struct block block, uint64_t size, unsigned flags)
{
    struct pending_call *call = table_at(&space->pending_calls, thread);
    if (call->block.site == block.site && site_role(space->sites, block.site) == ROLE_PINNED) {
        call->inner_calls++;
        call->size = max_u64(call->size, size);
        return;
    }
    block_write_release(space->records, &call->block, block.born_us);
    *call = (struct pending_call){.block = block, .size = size};
    if (flags & BLOCK_URGENT)
        block_write(space->records, &call->block, size, 0);
}

void pending_call_end(struct space *space, uint64_t thread, uint64_t time_us)
{
    struct pending_call *call = table_find(&space->pending_calls, thread);
    if (!call)
        return;
    if (call->inner_calls) {
        call->inner_calls--;
        return;
    }
    if (call->has_private_blocks)
        unpin_private_blocks(space, &call->block);
    block_write_release(space->records, &call->block, time_us);
    table_remove(&space->pending_calls, call);
}

bool pending_call_fits(const struct pending_call *call, uint64_t size, uint64_t slack_bytes)
{
    return call->size && size >= call->size && size - call->size <= slack_bytes;
}

const struct pending_call *pending_calls_find(const struct space *space, bool pins, uint64_t size, uint64_t slack_bytes)
{
    TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
        if (pending_call_fits(call, size, slack_bytes) &&
            (site_role(space->sites, call->block.site) == ROLE_PINNED) == pins)
            return call;
    return NULL;
}
