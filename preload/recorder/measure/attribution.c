#include "recorder/measure/attribution.h"

#include <unistd.h>

#include "memtrace/pins.h"
#include "recorder/ingest/pending_calls.h"
#include "recorder/linux/elf_file.h"
#include "recorder/measure/pinned.h"
#include "recorder/measure/watched.h"

#define CALL_SLACK_BYTES (4 * MIB)   /* what an allocator may add to a block, to align it to huge pages */
#define USUAL_STACK_BYTES (10 * MIB) /* the default of ulimit -s is 8 MiB, or 10 */

enum {
    RECENT_EVENTS = 4,         /* other threads may send this many between a realloc's free and the snapshot */
    PIECES_PER_GAP = 8,        /* of a run, for each gap that is measured: those are small, and all alike */
    ALWAYS_RESIDENT_PAGES = 2, /* malloc has written the headers at both ends of so small a block */
};

static struct holding *holding_of(struct scan *scan, uint32_t site, uint32_t origin)
{
    return table_at(&scan->process->measured.holdings, holding_key(site, origin));
}

static struct residency measure(struct scan *scan, uint64_t start, uint64_t end)
{
    return estimates_measure(&scan->estimates, start, end);
}

/* What lies between blocks. There is as much of it as there are blocks, so it forms crowds too. */
static uint64_t key_between_blocks(struct scan *scan, enum site_role role)
{
    uint32_t *site = role == ROLE_POOL ? &scan->pool_site : &scan->unseen_site;
    if (!*site && (scan->process->flags & PROCESS_WATCHED))
        *site = watched_site(scan->processes->sites, scan->process, role == ROLE_POOL);
    *site = *site ? *site : site_for(scan->processes->sites, role, 0, NULL, NULL);
    return holding_key(*site, scan->process->family);
}

static void add_between_blocks(struct scan *scan, uint64_t start, uint64_t end, enum site_role role)
{
    estimates_add(&scan->estimates, key_between_blocks(scan, role), start, end);
}

/* Memory that no call asked for belongs to the family as a whole. */
static void add_by_role(struct scan *scan, uint64_t start, uint64_t end, enum site_role role, const char *label,
                        const char *symbol)
{
    struct residency found = measure(scan, start, end);
    if (!found.private_bytes && !found.shared_bytes)
        return;
    struct holding *holding =
        holding_of(scan, site_for(scan->processes->sites, role, 0, label, symbol), scan->process->family);
    holding_add_resident(holding, found);
    holding->requested_bytes += symbol ? end - start : 0;
}

static void add_stack(struct scan *scan, uint64_t start, uint64_t end)
{
    if (!scan->stacks_site)
        scan->stacks_site = site_for(scan->processes->sites, ROLE_STACKS, 0, NULL, NULL);
    estimates_add(&scan->estimates, holding_key(scan->stacks_site, scan->process->family), start, end);
    holding_of(scan, scan->stacks_site, scan->process->family)->blocks++;
}

static void add_static(struct scan *scan, uint64_t start, uint64_t end)
{
    const struct region *region = scan->region;
    const char *path = region_path(scan->list, region);
    if (starts_with(base_name(path), "libmemtrace.so")) {
        add_by_role(scan, start, end, ROLE_MEMTRACE, NULL, NULL);
        return;
    }
    if (region->end - region->start >= LARGE_SYMBOL_BYTES) {
        const struct elf_layout *layout = elf_layout_of(&scan->list->layouts, scan->list->pid, path, region->inode);
        FOR_EACH (symbol, &layout->symbols) {
            uint64_t first = max_u64(region->module_start + symbol->start, start),
                     last = min_u64(region->module_start + symbol->end, end);
            if (first < last) {
                add_by_role(scan, start, first, ROLE_STATIC, path, NULL);
                add_by_role(scan, first, last, ROLE_STATIC, path, symbol->name);
                start = last;
            }
        }
    }
    add_by_role(scan, start, end, ROLE_STATIC, path, NULL);
}

/* /dev is often a tmpfs itself, but a device's pages are not shared memory. */
static bool is_shared_memory(const struct scan *scan, const char *path)
{
    return scan->region->use == REGION_SHARED &&
           (!starts_with(path, "/dev/") || starts_with(path, "/dev/shm/") || starts_with(path, "/dev/zero")) &&
           tmpfs_has_device(&scan->shared->tmpfs, scan->region->device);
}

static struct region_part part_of(const struct scan *scan, uint64_t start, uint64_t end)
{
    const char *path = region_path(scan->list, scan->region);
    return (struct region_part){scan->region, path, start, end, is_shared_memory(scan, path)};
}

static struct shared_mapping mapping_of(const struct region_part *part, struct residency found, uint32_t stack)
{
    return (struct shared_mapping){part->region,
                                   part->path,
                                   stack,
                                   part->start,
                                   part->end - part->start,
                                   .private_bytes = found.file_private_bytes,
                                   .shared_bytes = found.file_shared_bytes};
}

static void add_shared(struct scan *scan, struct shared_mapping mapping)
{
    shared_objects_add_mapping(&scan->shared->objects, &scan->shared->tmpfs, scan->process, &mapping);
}

static void add_shared_range(struct scan *scan, struct range *range, const struct region_part *part)
{
    uint64_t size = range->end - range->start;
    bool is_trusted = part->end - part->start == size && estimates_trusts(&scan->estimates, range);
    struct residency found =
        is_trusted ? (struct residency){.file_private_bytes = size} : measure(scan, part->start, part->end);
    range->fullness = scan->turn && found.file_private_bytes == size;
    struct shared_mapping mapping = mapping_of(part, found, site_stack(scan->processes->sites, range->block.site));
    mapping.is_trusted = is_trusted;
    add_shared(scan, mapping);
}

static void add_pinned(struct scan *scan, const struct range *range, const struct region_part *part)
{
    struct residency found = measure(scan, part->start, part->end);
    pinned_add(&scan->pin_accounts, scan->process, range, part, found);
    if (!part->is_shared_memory)
        return;
    struct shared_mapping mapping = mapping_of(part, found, site_stack(scan->processes->sites, range->block.site));
    mapping.is_pinned = true;
    mapping.is_locked = pinned_is_locked(range);
    mapping.is_drivers = !(range->flags & PIN_IN_PLACE);
    add_shared(scan, mapping);
}

static const struct pending_call *pending_call_for(const struct scan *scan, uint64_t size)
{
    return pending_calls_find(&scan->process->space, false, size, CALL_SLACK_BYTES);
}

/* The kernel merges a thread's stack with the mapping above it, and without hooks nothing tells the two apart. */
static enum region_use use_of(const struct scan *scan)
{
    const struct region *region = scan->region;
    if (!(scan->process->flags & PROCESS_WATCHED) || region->use != REGION_STACK ||
        region->end - region->start <= USUAL_STACK_BYTES)
        return region->use;
    FOR_EACH (other, &scan->list->regions)
        if (other > region && other->use != REGION_IGNORED) /* so it is not the first thread's */
            return REGION_ANONYMOUS;
    return REGION_STACK;
}

static void add_unclaimed(struct scan *scan, uint64_t start, uint64_t end)
{
    enum region_use use = use_of(scan);
    const struct pending_call *call = pending_call_for(scan, end - start), *resizing = &scan->process->space.resizing;
    struct region_part part = part_of(scan, start, end);
    struct range pinned;
    if (pinned_recognise(&scan->process->space, &part, &pinned)) {
        add_pinned(scan, &pinned, &part);
    } else if (use == REGION_SHARED) {
        if (part.is_shared_memory)
            add_shared(scan, mapping_of(&part, measure(scan, start, end),
                                        call ? site_stack(scan->processes->sites, call->block.site) : 0));
    } else if (use == REGION_STATIC) {
        add_static(scan, start, end);
    } else if (call && use != REGION_STACK) {
        holding_add_resident(holding_of(scan, call->block.site, call->block.origin), measure(scan, start, end));
    } else if (use == REGION_ANONYMOUS && pending_call_fits(resizing, end - start, CALL_SLACK_BYTES)) {
        struct holding *holding = holding_of(scan, resizing->block.site, resizing->block.origin);
        holding_add_resident(holding, measure(scan, start, end));
        holding->requested_bytes += resizing->size;
        holding->blocks++;
    } else if (use == REGION_STACK) {
        add_stack(scan, start, end);
    } else {
        /* glibc maps large blocks itself, and what is left of such a mapping is less than a page at each end. */
        bool is_pool = use == REGION_HEAP || (use == REGION_ANONYMOUS && end - start < 2 * (uint64_t)getpagesize() &&
                                              (start | end) % (uint64_t)getpagesize());
        add_between_blocks(scan, start, end, is_pool ? ROLE_POOL : ROLE_UNSEEN_MAPPING);
    }
}

static void count_block(struct scan *scan, struct holding *holding, const struct range *range)
{
    size_t known = scan->thread_blocks.count;
    if (range->thread && holding->threads == holding->blocks && holding->blocks < scan->process->measured.most_threads)
        table_at(&scan->thread_blocks, hash_pair(table_key(holding), range->thread) | 1);
    holding->blocks++;
    holding->threads = scan->thread_blocks.count > known ? holding->blocks : 0;
}

static void add_range(struct scan *scan, struct range *range, uint64_t start, uint64_t end)
{
    const struct region *region = scan->region;
    uint32_t site = range->block.site;
    struct region_part part = part_of(scan, start, end);
    if (site_role(scan->processes->sites, site) == ROLE_PINNED) {
        add_pinned(scan, range, &part);
        return;
    }
    if (part.is_shared_memory)
        add_shared_range(scan, range, &part);
    if (region->use == REGION_SHARED)
        return;
    if (range->flags & BLOCK_OURS) {
        add_by_role(scan, start, end, ROLE_MEMTRACE, NULL, NULL);
        return;
    }
    if (range->flags & BLOCK_ALLOCATOR) {
        add_between_blocks(scan, start, end, ROLE_POOL);
        return;
    }
    uint64_t key = holding_key(site, range->block.origin);
    if (start == range->start && end == range->end)
        estimates_add_block(&scan->estimates, key, range);
    else
        estimates_add(&scan->estimates, key, start, end);
    /* A mapped file asks for nothing. It holds only the pages that were written, and so became private. */
    bool is_file = region->inode && (range->flags & BLOCK_FILE);
    struct table *holdings = &scan->process->measured.holdings;
    struct holding *holding = is_file ? table_find(holdings, key) : table_at(holdings, key);
    if (holding)
        holding->requested_bytes += is_file ? 0 : end - start;
    if (holding && start == range->start)
        count_block(scan, holding, range);
}

/* realloc reports its old block as freed before the call, but until the call returns the pages are still its own. */
static const struct range *block_being_moved(const struct scan *scan, uint64_t start, uint64_t end)
{
    const struct space *space = &scan->process->space;
    TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls) {
        for (size_t i = 0; site_role(scan->processes->sites, call->block.site) == ROLE_BLOCK &&
                           i < LENGTH_OF(space->recently_released);
             i++) {
            const struct released *old = &space->recently_released[i];
            if (old->address && old->layer == LAYER_BLOCKS && old->serial + RECENT_EVENTS >= space->release_serial &&
                old->range.start < end && old->range.end > start && old->range.end - old->range.start < call->size)
                return &old->range;
        }
    }
    return NULL;
}

static void add_outside_layers(struct scan *scan, uint64_t start, uint64_t end)
{
    const struct range *old = pending_call_for(scan, end - start) ? NULL : block_being_moved(scan, start, end);
    if (!old) {
        add_unclaimed(scan, start, end);
        return;
    }
    if (start < old->start)
        add_unclaimed(scan, start, old->start);
    struct range moved = *old;
    moved.fullness = 0;
    add_range(scan, &moved, max_u64(start, old->start), min_u64(end, old->end));
    if (old->end < end)
        add_unclaimed(scan, old->end, end);
}

struct layer_walk {
    struct scan *scan;
    enum layer layer;
    uint64_t start, end; /* what is left */
};

static void scan_layer(struct scan *scan, enum layer layer, uint64_t start, uint64_t end);

static void scan_up_to(struct range *range, void *context)
{
    struct layer_walk *walk = context;
    uint64_t start = max_u64(range->start, walk->start), end = min_u64(range->end, walk->end);
    scan_layer(walk->scan, walk->layer + 1, walk->start, start);
    add_range(walk->scan, range, start, end);
    walk->start = end;
}

/* Heap blocks at even steps through the run stand for it, and the gaps after them for malloc's headers. */
static bool scan_run(const struct range_run *run, void *context)
{
    struct layer_walk *walk = context;
    struct scan *scan = walk->scan;
    const struct range *root = run->root;
    bool is_of_malloc = site_role(scan->processes->sites, root->block.site) == ROLE_BLOCK &&
                        (scan->region->use == REGION_HEAP || scan->region->use == REGION_ANONYMOUS);
    uint64_t key = holding_key(root->block.site, root->block.origin), gap_bytes = run->end - run->start - root->bytes,
             pieces = is_of_malloc && root->count > scan->process->measured.most_threads
                          ? estimates_join_run(&scan->estimates, key, root->count, root->bytes / root->count)
                          : 0;
    if (!pieces)
        return false;
    scan_layer(scan, walk->layer + 1, walk->start, run->start);
    uint64_t step = root->count / pieces, gaps = round_up(pieces, PIECES_PER_GAP) / PIECES_PER_GAP;
    for (uint64_t i = 0; i < pieces; i++) {
        uint64_t salt = estimates_salt(&scan->estimates, key, root->bytes / root->count);
        const struct range *block = range_run_at(run, scale(i, root->count, pieces) + hash_pair(i, salt) % step);
        estimates_add_for_run(&scan->estimates, key, block->start, block->end, (double)root->bytes / (double)pieces);
        if (i % PIECES_PER_GAP == 0)
            estimates_add_for_run(&scan->estimates, key_between_blocks(scan, ROLE_POOL), block->end,
                                  block->end + gap_bytes / (root->count - 1), (double)gap_bytes / (double)gaps);
    }
    struct holding *holding = holding_of(scan, root->block.site, root->block.origin);
    holding->requested_bytes += root->bytes;
    holding->blocks += root->count;
    holding->threads = 0;
    walk->start = run->end;
    return true;
}

static void scan_layer(struct scan *scan, enum layer layer, uint64_t start, uint64_t end)
{
    for (struct layer_walk walk = {scan, layer, start, end}; walk.start < end; walk.layer++) {
        if (walk.layer == LAYER_COUNT) {
            add_outside_layers(scan, walk.start, end);
            return;
        }
        range_map_visit(
            &scan->process->space.layers[walk.layer],
            &(struct range_query){walk.start, end, 0, scan_up_to, &walk, walk.layer == LAYER_BLOCKS ? scan_run : NULL});
    }
}

/* Whatever a heap block lies in is the allocator's. */
static void mark_pool(struct scan *scan, uint64_t address, uint64_t born_us)
{
    struct range *mapping = range_map_next(&scan->process->space.layers[LAYER_MAPPINGS], address);
    if (mapping && mapping->start <= address) {
        if (mapping->block.born_us <= born_us)
            mapping->flags |= BLOCK_ALLOCATOR;
        return;
    }
    struct region *region = regions_find(scan->list, address);
    if (region && (region->use == REGION_ANONYMOUS || region->use == REGION_STACK))
        region->use = REGION_HEAP;
}

static void add_samples(struct scan *scan)
{
    struct space *space = &scan->process->space;
    bool may_share = process_family_size(scan->processes, scan->process) > 1;
    SAMPLES_FOR_EACH (at, &space->samples) {
        const struct sample *sample = at.sample;
        uint64_t address = table_key(sample), size = max_u64(sample->size, 1);
        mark_pool(scan, address, sample->block.born_us);
        if (space_sample_is_pinned(space, sample))
            continue;
        double weight = sample->weight, bytes = weight * (double)max_u64(sample->footprint, 1);
        uint64_t key = holding_key(sample->block.site, sample->block.origin);
        bool is_measured = may_share || size > ALWAYS_RESIDENT_PAGES * (uint64_t)getpagesize();
        if (is_measured)
            estimates_add_sample(&scan->estimates, key, address, address + size, bytes / (double)size);
        struct holding *holding = table_at(&scan->process->measured.holdings, key);
        holding->private_bytes += is_measured ? 0 : (uint64_t)bytes;
        holding->requested_bytes += sample_weighed_bytes(sample);
        holding->blocks += (uint64_t)(weight + 0.5);
    }
}

static void add_pending_calls(struct scan *scan)
{
    TABLE_FOR_EACH (struct pending_call, call, &scan->process->space.pending_calls) {
        if (site_role(scan->processes->sites, call->block.site) == ROLE_PINNED)
            continue;
        struct holding *holding = holding_of(scan, call->block.site, call->block.origin);
        holding->requested_bytes += call->size;
        holding->blocks++;
    }
}

void attribute_pages(struct scan *scan)
{
    struct process *process = scan->process;
    estimates_free(&scan->estimates);
    scan->estimates = estimates_new(&process->measured.holdings, &scan->pagemap, scan->detail_shift, scan->turn);
    table_clear(&process->measured.holdings);
    shared_objects_forget_views(process);

    scan->pin_accounts = TABLE_OF(struct pin_account);
    scan->thread_blocks = TABLE_OF(bool);
    process->measured.most_threads = max_u64(process->measured.most_threads, process->stat.threads);
    add_samples(scan);
    FOR_EACH (region, &scan->list->regions) {
        scan->region = region;
        if (region->use != REGION_IGNORED && region->use != REGION_RING)
            scan_layer(scan, 0, region->start, region->end);
    }
    table_free(&scan->thread_blocks);
    estimates_finish(&scan->estimates);
    const struct holding *unseen =
        table_find(&process->measured.holdings, holding_key(scan->unseen_site, process->family));
    scan->unclaimed_bytes = unseen ? unseen->private_bytes : 0;
    add_pending_calls(scan);
    pinned_finish(&scan->pin_accounts, process);
}
