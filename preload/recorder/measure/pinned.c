#include "recorder/measure/pinned.h"

#include "memtrace/pins.h"
#include "recorder/ingest/pending_calls.h"

#define DRIVER_SLACK_BYTES (4 * MIB) /* what a driver may add to a block, for alignment and headers */

static uint64_t key_of(const struct block *block)
{
    return holding_key(block->site, block->origin);
}

static struct holding *driver_holding(struct process *process, uint64_t key, const char *symbol)
{
    uint32_t site = site_for(process->space.sites, ROLE_PINNED, site_stack(process->space.sites, (uint32_t)(key >> 32)),
                             NULL, symbol);
    return table_at(&process->measured.holdings, holding_key(site, (uint32_t)key));
}

/* A block of the driver's in this region, which no hook saw being mapped. Each shared anonymous mapping is a region of
 * its own, so then all of it is the driver's. Private ones merge, so there only the large parts are. */
static const struct range *unseen_block_in(const struct space *space, const struct region *region)
{
    const struct range *pin = range_map_next(&space->layers[LAYER_PINS], region->start);
    if (!pin || pin->start >= region->end || (pin->flags & PIN_IN_PLACE))
        return NULL;
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++) {
        const struct range *outer = range_map_next(&space->layers[layer], pin->start);
        if (outer && outer->start <= pin->start)
            return NULL;
    }
    return pin;
}

static const struct block *call_that_fits(const struct space *space, uint64_t size, uint64_t slack_bytes)
{
    const struct pending_call *call = pending_calls_find(space, true, size, slack_bytes);
    return call ? &call->block : NULL;
}

bool pinned_recognise(const struct space *space, const struct region_part *part, struct range *range)
{
    uint64_t size = part->end - part->start;
    const struct block *block = NULL;
    if (part->is_shared_memory && starts_with(part->path, "/dev/zero")) {
        const struct range *pin = unseen_block_in(space, part->region);
        block = pin ? &pin->block : call_that_fits(space, size, UINT64_MAX);
    } else if (size >= EXACT_BLOCK_BYTES && (part->is_shared_memory || part->region->use == REGION_ANONYMOUS)) {
        const struct range *pin = part->is_shared_memory ? NULL : unseen_block_in(space, part->region);
        block = call_that_fits(space, size, pin ? UINT64_MAX : min_u64(size / 2, DRIVER_SLACK_BYTES));
        block = block || !pin ? block : &pin->block;
    }
    if (block)
        *range = (struct range){0, part->end, .block = *block};
    return block;
}

bool pinned_is_locked(const struct range *range)
{
    return (range->flags & (PIN_BLOCK | PIN_MANAGED)) == PIN_BLOCK;
}

static bool is_from_pending_call(const struct space *space, const struct block *block)
{
    TABLE_FOR_EACH (struct pending_call, call, &space->pending_calls)
        if (call->block.site == block->site && call->block.born_us <= block->born_us)
            return true;
    return false;
}

void pinned_add(struct table *accounts, struct process *process, const struct range *range,
                const struct region_part *part, struct residency found)
{
    uint64_t size = part->end - part->start, key = key_of(&range->block), requested_bytes = size;
    bool is_foreign = part->region->use == REGION_SHARED && !part->is_shared_memory;
    /* Apart from the driver's own blocks, a mapped device is not host memory. pinned_files.c counts mapped files. */
    if (is_foreign && (range->flags & (PIN_BLOCK | PIN_IN_PLACE)) != PIN_BLOCK)
        return;
    if (is_foreign) {
        found.private_bytes = pinned_is_locked(range) ? size : found.file_private_bytes + found.file_shared_bytes;
    } else if (part->is_shared_memory) {
        found.private_bytes += found.file_private_bytes;
        requested_bytes = excess(size, found.file_shared_bytes);
    } else if (range->flags & BLOCK_FILE) {
        requested_bytes = size = found.private_bytes + found.shared_bytes;
    }
    const char *symbol = range->flags & PIN_MANAGED ? PIN_SITE_MANAGED : PIN_SITE_DRIVER;
    struct holding *holding =
        is_foreign ? driver_holding(process, key, symbol) : table_at(&process->measured.holdings, key);
    holding_add_resident(holding, found);
    holding->requested_bytes += requested_bytes;
    holding->blocks += part->start == range->start && (range->flags & PIN_BLOCK) && requested_bytes > size / 2;

    struct pin_account *account = table_at(accounts, key);
    account->placed_bytes += size;
    account->newly_placed_bytes += is_from_pending_call(&process->space, &range->block) ? size : 0;
}

void pinned_finish(struct table *accounts, struct process *process)
{
    TABLE_FOR_EACH (struct pending_call, call, &process->space.pending_calls) {
        if (site_role(process->space.sites, call->block.site) == ROLE_PINNED) {
            struct pin_account *account = table_at(accounts, key_of(&call->block));
            account->pending_bytes += call->size;
            account->pending_calls++;
        }
    }
    TABLE_FOR_EACH (struct pinned_handle, handle, &process->space.handles) {
        struct pin_account *account = table_at(accounts, key_of(&handle->block));
        account->handle_bytes += handle->size;
        account->handles++;
    }
    TABLE_FOR_EACH (struct pin_account, account, accounts) {
        uint64_t placed_bytes = excess(account->placed_bytes, account->newly_placed_bytes);
        uint64_t unplaced_bytes =
            excess(account->handle_bytes, placed_bytes) + excess(account->pending_bytes, account->newly_placed_bytes);
        struct holding *holding = table_at(&process->measured.holdings, table_key(account));
        if (account->handles)
            holding->blocks = 0; /* those were the handles' views */
        if (unplaced_bytes) {
            holding = driver_holding(process, table_key(account), PIN_SITE_DRIVER);
            holding->private_bytes += unplaced_bytes;
            holding->requested_bytes += unplaced_bytes;
        }
        holding->blocks += account->handles + account->pending_calls;
    }
    table_free(accounts);
}
