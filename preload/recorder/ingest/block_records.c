#include "recorder/ingest/block_records.h"

#include "recorder/output/trace.h"

enum { MOST_SAMPLES_WRITTEN = 4096 };

static uint64_t block_count;

void block_write(const struct space *space, struct block *block, uint64_t size, unsigned flags)
{
    block->id = ++block_count;
    trace_write(RECORD_BLOCK, &(struct block_record){block->id, block->born_us, space->process, block->site, size,
                                                     (flags & BLOCK_RESIZED) != 0});
}

void block_write_release(const struct block *block, uint64_t time_us)
{
    if (block->id)
        trace_write(RECORD_RELEASE, &(struct release_record){block->id, time_us});
}

static bool is_unwritten(const struct space *space, const struct block *block, uint64_t since_us)
{
    return !block->id && block->origin == space->process && block->born_us >= since_us && !trace_is_congested();
}

void blocks_write_new(struct space *space, uint64_t since_us, bool with_samples)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        RANGE_MAP_FOR_EACH (range, &space->layers[layer]) {
            uint64_t size = range->end - range->start;
            if (is_unwritten(space, &range->block, since_us) && space_is_new_request((enum layer)layer, range->flags) &&
                (with_samples || size >= EXACT_BLOCK_BYTES))
                block_write(space, &range->block, size, range->flags);
        }
    }
    TABLE_FOR_EACH (struct placeless_block, entry, &space->placeless)
        if (is_unwritten(space, &entry->block, since_us))
            block_write(space, &entry->block, entry->size, 0);
    if (!with_samples || !space->sample_bytes)
        return;
    uint64_t last_id = block_count + MOST_SAMPLES_WRITTEN;
    TABLE_FOR_EACH (struct sample, sample, &space->samples)
        if (is_unwritten(space, &sample->block, since_us) && block_count < last_id)
            block_write(space, &sample->block, space_weighed_size(space, sample->size), 0);
}
