#include "recorder/ingest/space_events.h"

#include <unistd.h>

#include "memtrace/pins.h"
#include "recorder/ingest/pending_calls.h"

#define LARGEST_BLOCK_BYTES (UINT64_C(1) << 57)         /* the widest address space; beyond it an event is damaged */
#define LARGEST_FOOTPRINT_BYTES (2 * EXACT_BLOCK_BYTES) /* no allocator rounds a small block up further */

enum { MOST_REMAPS = 4096 }; /* more than there are threads to be inside mremap; the rest are of calls that failed */

struct release {
    struct space *space;
    enum layer layer;
    uint64_t address, time_us;
};

static struct released *remember(const struct release *release)
{
    struct space *space = release->space;
    struct released *entry = &space->recently_released[space->released_count++ % LENGTH_OF(space->recently_released)];
    entry->serial = space->release_serial;
    entry->address = release->address;
    entry->layer = release->layer;
    return entry;
}

static void range_removed(const struct range *range, void *context)
{
    const struct release *release = context;
    if (range->block.origin == release->space->process)
        block_write_release(release->space->records, &range->block, release->time_us);
    remember(release)->range = *range;
}

static void remove_ranges(struct space *space, enum layer layer, uint64_t start, uint64_t end, uint64_t time_us)
{
    range_map_remove(&space->layers[layer], start, end, range_removed, &(struct release){space, layer, start, time_us});
}

static void free_block(struct space *space, uint64_t start, uint64_t time_us, bool is_late)
{
    const struct range *range = range_map_next(&space->layers[LAYER_BLOCKS], start);
    if (range && range->start == start && !(is_late && range->block.born_us > time_us)) {
        uint64_t end = range->end;
        remove_ranges(space, LAYER_BLOCKS, start, end, time_us);
        remove_ranges(space, LAYER_PINS, start, end, time_us);
    }
}

static void count_out(struct space *space, const struct sample *sample)
{
    space->sampled_bytes = excess(space->sampled_bytes, sample_weighed_bytes(sample));
    space->sampling_variance -= sample_variance(sample);
}

static bool remove_sample(struct space *space, uint64_t address, uint64_t time_us)
{
    struct sample *sample = samples_find(&space->samples, address);
    if (!sample)
        return false;
    if (sample->block.id && sample->block.origin == space->process) {
        if (space->sample_bytes)
            block_write_release(space->records, &sample->block, time_us);
        else
            call_records_free(&space->records->calls, space->process, time_us, sample->block.id);
    }
    remember(&(struct release){space, LAYER_COUNT, address, time_us})->sample = *sample;
    count_out(space, sample);
    samples_remove(&space->samples, sample);
    return true;
}

static struct sample *place_sample(struct space *space, uint64_t address, const struct sample *sample)
{
    const struct sample *freed_unseen = samples_find(&space->samples, address);
    if (freed_unseen)
        count_out(space, freed_unseen);
    space->sampled_bytes += sample_weighed_bytes(sample);
    space->sampling_variance += sample_variance(sample);
    space->most_sampled_bytes = max_u64(space->most_sampled_bytes, space->sampled_bytes);
    return samples_put(&space->samples, address, sample);
}

static void add_sample(struct space *space, const struct block_event *event, uint64_t time_us)
{
    uint32_t site = site_for_key(space->sites, ROLE_SAMPLED, event->stack_key), size = (uint32_t)event->size;
    double weight = space_sample_weight(space, size, event->detail.sample.gap_bytes);
    site_count_calls(space->sites, site, weight, size);
    uint64_t id =
        space->sample_bytes ? 0 : call_records_allocate(&space->records->calls, space->process, time_us, site, size);
    uint32_t footprint = (uint32_t)clamp_u64(event->detail.sample.footprint, size, LARGEST_FOOTPRINT_BYTES);
    struct sample *sample = place_sample(
        space, event->address, &(struct sample){{id, time_us, site, space->process}, size, footprint, (float)weight});
    if (space->sample_bytes && (event_flags(event->head) & BLOCK_URGENT) && !space_sample_is_pinned(space, sample))
        block_write(space->records, &sample->block, sample_weighed_bytes(sample), 0);
}

static void add_range(struct space *space, enum layer layer, const struct range *range, bool is_urgent)
{
    remove_ranges(space, layer, range->start, range->end, range->block.born_us);
    struct range *added = range_map_insert(&space->layers[layer], range);
    added->block.id = 0;
    if (space_is_new_request(layer, range->flags) && (is_urgent || !space->sample_bytes))
        block_write(space->records, &added->block, range->end - range->start, range->flags);
}

static uint64_t page_end(uint64_t address, uint64_t size)
{
    return round_up(address + size, (uint64_t)getpagesize());
}

static void add_pin(struct space *space, const struct range *pin)
{
    const struct range *next = range_map_next(&space->layers[LAYER_PINS], pin->start);
    if ((pin->flags & PIN_IN_PLACE) && next && next->start < pin->end && next->block.origin == space->process)
        return; /* the call is about to fail */
    space->has_registered_memory |= (pin->flags & PIN_IN_PLACE) != 0;
    add_range(space, LAYER_PINS, pin, pin->flags & BLOCK_URGENT);
    if (!(pin->flags & PIN_IN_PLACE))
        pending_calls_claim(space, pin->start);
}

static void add_handle(struct space *space, uint64_t key, struct block block, uint64_t size, unsigned flags)
{
    struct pinned_handle *handle = table_at(&space->handles, key);
    block_write_release(space->records, &handle->block, block.born_us);
    *handle = (struct pinned_handle){.block = block, .size = size};
    if (flags & BLOCK_URGENT)
        block_write(space->records, &handle->block, size, 0);
}

static void unpin(struct space *space, uint64_t address, bool is_handle, uint64_t time_us)
{
    struct pinned_handle *handle = is_handle ? table_find(&space->handles, address) : NULL;
    const struct range *pin = is_handle ? NULL : range_map_next(&space->layers[LAYER_PINS], address);
    if (handle && handle->block.born_us <= time_us) {
        block_write_release(space->records, &handle->block, time_us);
        table_remove(&space->handles, handle);
    }
    if (pin && pin->start == address && pin->block.born_us <= time_us)
        remove_ranges(space, LAYER_PINS, address, pin->end, time_us);
}

static void add_memory(struct space *space, enum layer layer, const struct range *range)
{
    /* Fresh memory is not pinned, so a pin here has gone unseen. A driver does map files over its blocks. */
    if (!(range->flags & BLOCK_FILE))
        remove_ranges(space, LAYER_PINS, range->start, range->end, range->block.born_us);
    add_range(space, layer, range, range->flags & BLOCK_URGENT);
    if ((range->flags & (BLOCK_PINNED | BLOCK_SHARED)) == BLOCK_PINNED)
        TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
            call->has_private_blocks |= call->block.site == range->block.site;
}

static void begin_remap(struct space *space, uint64_t address)
{
    const struct range *old = range_map_next(&space->layers[LAYER_MAPPINGS], address);
    unsigned flags = old && old->start <= address ? old->flags & (BLOCK_RESERVED | BLOCK_SHARED | BLOCK_FILE) : 0U;
    if (space->remapped.count >= MOST_REMAPS)
        table_clear(&space->remapped);
    if (flags || table_find(&space->remapped, address))
        *(unsigned *)table_at(&space->remapped, address) = flags;
}

static void begin_resize(struct space *space, uint64_t address, uint64_t new_size)
{
    const struct range *old = range_map_next(&space->layers[LAYER_BLOCKS], address);
    if (old && old->start == address)
        space->resizing = (struct pending_call){.block = old->block, .size = new_size};
}

/* Returns the flags that the new mapping takes over. */
static unsigned end_remap(struct space *space, uint64_t old_address)
{
    unsigned *kept = old_address ? table_find(&space->remapped, old_address) : NULL, flags = kept ? *kept : 0;
    if (kept)
        table_remove(&space->remapped, kept);
    return flags;
}

static void add_block(struct space *space, const struct block_event *event, uint64_t time_us)
{
    unsigned type = event_type(event->head), flags = event_flags(event->head) | (type == EVENT_PIN ? BLOCK_PINNED : 0U);
    flags |= type == EVENT_MAP ? end_remap(space, event->detail.old_address) : 0U;
    uint64_t address = event->address, size = event->size;
    enum layer layer = type == EVENT_PIN ? LAYER_PINS : type == EVENT_MAP ? LAYER_MAPPINGS : LAYER_BLOCKS;
    enum site_role role = space_role_of(type == EVENT_ALLOCATE ? flags & BLOCK_PINNED : flags, size);
    struct block block = {0, time_us, site_for_key(space->sites, role, event->stack_key), space->process};
    if (type != EVENT_INTENT && space_is_new_request(layer, flags & ~(unsigned)PIN_IN_PLACE))
        site_count_calls(space->sites, block.site, flags & BLOCK_REPEATED ? REPEAT_ROUNDS : 1, size);

    if (type == EVENT_ALLOCATE && size == space->resizing.size)
        space->resizing = (struct pending_call){0};
    if (type == EVENT_INTENT) {
        pending_call_begin(space, address, block, size, flags);
    } else if (flags & BLOCK_NO_ADDRESS) {
        add_handle(space, address, block, size, flags);
    } else if (size) {
        uint64_t end = type == EVENT_MAP && !(flags & BLOCK_BREAK) ? page_end(address, size) : address + size;
        struct range range = {address, end, block, .flags = (uint16_t)flags};
        range.flags |= layer == LAYER_PINS ? PIN_BLOCK : 0;
        if (role == ROLE_BLOCK)
            range.thread = event->detail.thread & ((1U << THREAD_BITS) - 1);
        if (layer == LAYER_PINS)
            add_pin(space, &range);
        else
            add_memory(space, layer, &range);
    }
}

static void restore(struct space *space, uint64_t address)
{
    uint64_t serial = 0;
    for (uint64_t age = 1; age <= min_u64(space->released_count, LENGTH_OF(space->recently_released)); age++) {
        struct released *entry =
            &space->recently_released[(space->released_count - age) % LENGTH_OF(space->recently_released)];
        if (entry->address != address || (serial && entry->serial != serial))
            continue;
        serial = entry->serial;
        entry->address = 0;
        entry->sample.block.id = entry->range.block.id = 0;
        if (entry->layer == LAYER_COUNT) {
            place_sample(space, address, &entry->sample);
        } else {
            range_map_remove(&space->layers[entry->layer], entry->range.start, entry->range.end, NULL, NULL);
            range_map_insert(&space->layers[entry->layer], &entry->range);
        }
    }
}

static void unmap(struct space *space, uint64_t address, uint64_t size, uint64_t time_us)
{
    /* The break moves by bytes, and everything else by pages. */
    const struct range *first = range_map_next(&space->layers[LAYER_MAPPINGS], address);
    uint64_t end = first && (first->flags & BLOCK_BREAK) ? address + size : page_end(address, size);
    remove_ranges(space, LAYER_MAPPINGS, address, end, time_us);
    remove_ranges(space, LAYER_PINS, address, end, time_us);
}

void space_apply(struct space *space, const union event *event)
{
    uint64_t address = event->range.address, size = event->range.size,
             time_us = trace_time_us(space->records->trace, event->range.time_ns);
    bool is_handle = event_flags(event->head) & BLOCK_NO_ADDRESS, is_resized = event_flags(event->head) & BLOCK_RESIZED;
    if (!address || (address >= LARGEST_BLOCK_BYTES && !is_handle) || size >= LARGEST_BLOCK_BYTES)
        return;
    space->release_serial++;
    switch (event_type(event->head)) {
    case EVENT_FREE:
        if (is_resized || !remove_sample(space, address, time_us))
            free_block(space, address, time_us, is_resized);
        break;
    case EVENT_UNMAP:
        unmap(space, address, size, time_us);
        break;
    case EVENT_UNPIN:
        unpin(space, address, is_handle, time_us);
        break;
    case EVENT_INTENT_END:
        pending_call_end(space, address, time_us);
        break;
    case EVENT_REMAP:
        if (is_resized)
            begin_resize(space, address, size);
        else
            begin_remap(space, address);
        break;
    case EVENT_RESTORE:
        restore(space, address);
        break;
    default:
        if (event_type(event->head) == EVENT_ALLOCATE && size < EXACT_BLOCK_BYTES &&
            !(event_flags(event->head) & BLOCK_PINNED))
            add_sample(space, &event->block, time_us);
        else
            add_block(space, &event->block, time_us);
    }
}
