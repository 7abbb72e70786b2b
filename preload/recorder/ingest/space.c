#include "recorder/ingest/space.h"

#include <math.h>
#include <unistd.h>

#include "memtrace/pins.h"
#include "recorder/ingest/holding.h"

enum {
    MOST_SAMPLES_WRITTEN = 4096, /* at once, so that they fit the trace's buffer when the job is at its limit */
    ENOUGH_SAMPLES = 4096,       /* a holder of a tenth of the heap is known to 5% */
};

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
    copy.sampling_variance = space->sampling_variance;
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

double space_sample_weight(const struct space *space, uint64_t size, uint64_t gap_bytes)
{
    if (!space->sample_bytes || !size || size >= EXACT_BLOCK_BYTES)
        return 1;
    return -1 / expm1(-(double)size / (double)max_u64(space->sample_bytes, min_u64(gap_bytes, WIDEST_SAMPLE_BYTES)));
}

uint64_t space_wanted_gap_bytes(const struct space *space, uint64_t headroom_bytes)
{
    return min_u64(min_u64(space->sampled_bytes, headroom_bytes) / ENOUGH_SAMPLES, WIDEST_SAMPLE_BYTES);
}

uint64_t space_mean_gap_bytes(const struct space *space)
{
    double bytes = space->sampling_variance / (double)(space->sampled_bytes + 1);
    return bytes > (double)space->sample_bytes ? (uint64_t)bytes : 0;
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

uint32_t space_largest_mapper(const struct space *space, uint64_t *bytes)
{
    struct table by_site = TABLE_OF(uint64_t);
    uint32_t site = 0;
    *bytes = 0;
    RANGE_MAP_FOR_EACH (range, &space->layers[LAYER_MAPPINGS]) {
        if (!(range->flags & (BLOCK_RESERVED | BLOCK_FILE)))
            continue;
        uint64_t sum = *(uint64_t *)table_at(&by_site, range->block.site) += range->end - range->start;
        site = sum > *bytes ? range->block.site : site;
        *bytes = max_u64(*bytes, sum);
    }
    table_free(&by_site);
    return site;
}

bool space_sample_is_pinned(const struct space *space, const struct sample *sample)
{
    uint64_t middle = table_key(sample) + sample->size / 2;
    const struct range *pin = range_map_next(&space->layers[LAYER_PINS], middle);
    if (pin && pin->start <= middle)
        return true;
    if (space->pending_calls.count)
        TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
            if (site_role(space->sites, call->block.site) == ROLE_PINNED &&
                call->block.born_us <= sample->block.born_us && sample->size - call->size <= (uint64_t)getpagesize())
                return true;
    return false;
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

/* The end of an older sample is not written, so neither is the new one that has taken its place. */
static void write_new_samples(struct space *space, uint64_t since_us, const struct table *holdings)
{
    struct table kept = TABLE_OF(uint64_t); /* of each holding's bytes */
    SAMPLES_FOR_EACH (at, &space->samples)
        if (at.sample->block.born_us < since_us)
            *(uint64_t *)table_at(&kept, holding_key(at.sample->block.site, at.sample->block.origin)) +=
                sample_weighed_bytes(at.sample);
    uint64_t last_id = space->records->count + MOST_SAMPLES_WRITTEN;
    SAMPLES_FOR_EACH (at, &space->samples) {
        struct block *block = &at.sample->block;
        if (block->born_us < since_us || block->id || space_sample_is_pinned(space, at.sample))
            continue;
        uint64_t key = holding_key(block->site, block->origin), bytes = sample_weighed_bytes(at.sample);
        const struct holding *holding = table_find(holdings, key);
        uint64_t *kept_bytes = table_at(&kept, key);
        if (holding && *kept_bytes + bytes / 2 < holding->requested_bytes)
            *kept_bytes += bytes;
        else if (space->records->count < last_id)
            write_if_new(space, block, bytes, 0, since_us);
    }
    table_free(&kept);
}

void space_write_new_blocks(struct space *space, uint64_t since_us, const struct table *holdings)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct new_ranges wanted = {space, layer, holdings ? 0 : EXACT_BLOCK_BYTES};
        range_map_visit(&space->layers[layer],
                        &(struct range_query){0, UINT64_MAX, since_us, write_range, &wanted, NULL});
    }
    TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
        write_if_new(space, &call->block, call->size, 0, since_us);
    TABLE_FOR_EACH (struct pinned_handle, handle, &space->handles)
        write_if_new(space, &handle->block, handle->size, 0, since_us);
    if (holdings && space->sample_bytes)
        write_new_samples(space, since_us, holdings);
}
