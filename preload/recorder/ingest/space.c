#include "recorder/ingest/space.h"

#include <math.h>

#include "memtrace/pins.h"

enum { MOST_SAMPLES_WRITTEN = 4096 }; /* at once, so that they fit the trace's buffer when the job is at its limit */

struct space space_new(struct sites *sites, struct block_records *records, uint32_t process, uint64_t sample_bytes)
{
    return (struct space){.sites = sites,
                          .records = records,
                          .process = process,
                          .sample_bytes = sample_bytes,
                          .samples = samples_new(),
                          .pending_calls = TABLE_OF(struct pending_call),
                          .handles = TABLE_OF(struct pinned_handle),
                          .remapped = TABLE_OF(unsigned)};
}

/* A driver keeps its shared mappings from a child. If the child does have one, it is counted with the parent's. */
static void drop_shared_pins(struct space *child)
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

struct space space_copy(struct space *space)
{
    struct space copy = space_new(space->sites, space->records, 0, space->sample_bytes);
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        copy.layers[layer] = range_map_copy(&space->layers[layer]);
    if (copy.layers[LAYER_PINS].root)
        drop_shared_pins(&copy);
    copy.samples = samples_share(&space->samples);
    copy.sampled_bytes = space->sampled_bytes;
    copy.most_sampled_bytes = space->most_sampled_bytes;
    return copy;
}

void space_free(struct space *space)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        range_map_free(&space->layers[layer]);
    samples_free(&space->samples);
    table_free(&space->pending_calls);
    table_free(&space->handles);
    table_free(&space->remapped);
}

double space_sample_weight(const struct space *space, uint64_t size)
{
    if (!space->sample_bytes || !size || size >= EXACT_BLOCK_BYTES)
        return 1;
    return -1 / expm1(-(double)size / (double)space->sample_bytes);
}

uint64_t space_weighed_size(const struct space *space, uint64_t size)
{
    return space->sample_bytes ? (uint64_t)(space_sample_weight(space, size) * (double)size) : size;
}

enum site_role space_role_of(unsigned flags, uint64_t size)
{
    if (flags & BLOCK_PINNED)
        return ROLE_PINNED;
    if (flags & BLOCK_BREAK)
        return ROLE_BREAK;
    if (flags & BLOCK_MAPPING)
        return (flags & (BLOCK_SHARED | BLOCK_FILE)) == BLOCK_SHARED ? ROLE_SHARED : ROLE_MAPPING;
    return size < EXACT_BLOCK_BYTES ? ROLE_SAMPLED : ROLE_BLOCK;
}

/* Address space, files and the allocator's own regions are not requests for memory. */
static bool is_request(unsigned flags)
{
    return !(flags & (BLOCK_RESERVED | BLOCK_ALLOCATOR | BLOCK_FILE));
}

bool space_is_new_request(enum layer layer, unsigned flags)
{
    return is_request(flags) && !(flags & (layer == LAYER_PINS ? PIN_IN_PLACE | PIN_VIEW : BLOCK_PINNED));
}

static void write_if_new(struct space *space, struct block *block, uint64_t size, unsigned flags, uint64_t since_us)
{
    if (!block->id && block->origin == space->process && block->born_us >= since_us &&
        !trace_is_congested(space->records->trace))
        block_write(space->records, block, size, flags);
}

struct new_ranges {
    struct space *space;
    enum layer layer;
    uint64_t least_bytes;
};

static void write_range(struct range *range, void *context)
{
    const struct new_ranges *wanted = context;
    uint64_t size = range->end - range->start;
    if (space_is_new_request(wanted->layer, range->flags) && size >= wanted->least_bytes)
        write_if_new(wanted->space, &range->block, size, range->flags, 0);
}

void space_write_new_blocks(struct space *space, uint64_t since_us, bool with_samples)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct new_ranges wanted = {space, layer, with_samples ? 0 : EXACT_BLOCK_BYTES};
        range_map_visit(&space->layers[layer],
                        &(struct range_query){0, UINT64_MAX, since_us, write_range, &wanted, NULL});
    }
    TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
        write_if_new(space, &call->block, call->size, 0, since_us);
    TABLE_FOR_EACH (struct pinned_handle, handle, &space->handles)
        write_if_new(space, &handle->block, handle->size, 0, since_us);
    if (!with_samples || !space->sample_bytes)
        return;
    uint64_t last_id = space->records->count + MOST_SAMPLES_WRITTEN;
    SAMPLES_FOR_EACH (at, &space->samples)
        if (at.sample->block.born_us >= since_us && space->records->count < last_id)
            write_if_new(space, &at.sample->block, space_weighed_size(space, at.sample->size), 0, since_us);
}
