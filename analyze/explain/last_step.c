#include "explain/last_step.h"

#define NOTICEABLE_BYTES MIB

/* How one share of the ledger differs from an earlier snapshot. */
struct gain {
    size_t index;
    uint64_t resident_bytes, requested_bytes;
    uint64_t weight; /* its claim to the step; 0 for none */
};

typedef VECTOR(struct gain) gain_list;

/* Free memory and the unsampled rest of the heap are differences, so they move with sampling error. */
static bool is_derived(const struct holder *share)
{
    return share->kind == KIND_ALLOCATOR_FREE || share->kind == KIND_MEMTRACE ||
           (share->kind == KIND_HEAP && share->subject == SUBJECT_UNSAMPLED);
}

/* What no request bounds would take any step, however small it is itself. So it may grow only to a few times its
 * measured size; and the kernel's memory, which follows the rest, to twice that size. */
static uint64_t likely_room(const struct holder *share)
{
    if (share->room_bytes < UNBOUNDED_ROOM_BYTES || share->kind == KIND_SHARED_MEMORY)
        return share->room_bytes;
    uint64_t measured_bytes = excess(share->resident_bytes, share->inferred_bytes);
    return excess(measured_bytes * (share->kind == KIND_KERNEL ? 1 : 4), share->inferred_bytes);
}

/* The most that a share can still have of what it had then. A block that took the place of an equal one is growth. */
static uint64_t most_kept_since(const struct last_step *step, const struct holder *share, uint64_t time_us)
{
    const struct block_record *block = table_find(&step->newest_blocks, share_key(share));
    return block && !block->is_resized && block->time_us > time_us && share->requested_bytes
               ? excess(share->requested_bytes, block->size)
               : UINT64_MAX;
}

/* `earlier` is NULL for the start of the trace. */
static gain_list compare(const struct last_step *step, const struct ledger *earlier)
{
    const struct ledger *ledger = &step->ledger;
    struct table before = TABLE_OF(struct holder);
    if (earlier)
        FOR_EACH (share, &earlier->shares)
            *(struct holder *)table_at(&before, share_key(share)) = *share;
    gain_list list = {0};
    FOR_EACH (share, &ledger->shares) {
        const struct holder *old = table_find(&before, share_key(share));
        uint64_t kept_bytes = earlier ? most_kept_since(step, share, earlier->time_us) : 0;
        struct gain gain = {(size_t)(share - ledger->shares.items),
                            excess(share->raw_bytes, old ? min_u64(old->raw_bytes, kept_bytes) : 0),
                            excess(share->requested_bytes, old ? min_u64(old->requested_bytes, kept_bytes) : 0), 0};
        if (gain.resident_bytes || gain.requested_bytes)
            vector_push(&list, gain);
    }
    table_free(&before);
    return list;
}

/* A block that is full cannot have taken another page, but a run of blocks can have had one more. */
static bool can_go_on(const struct holder *share, const struct gain *gain)
{
    enum { RUN_OF_BLOCKS = 4 };
    return share->room_bytes >= min_u64(gain->resident_bytes / 16, 256 * KIB) + 16 * KIB ||
           (gain->requested_bytes && share->blocks >= RUN_OF_BLOCKS);
}

/* What it has newly asked for and can still fill. A few samples come and go by chance, whatever is growing. */
static uint64_t open_request(const struct holder *share, const struct gain *gain)
{
    uint64_t bytes = min_u64(gain->requested_bytes, share->room_bytes);
    return share->is_sampled && bytes < 4 * NOTICEABLE_BYTES ? 0 : bytes;
}

/* The key of the share with the newest large block in this one's process; its own, if it has none to compare with. */
static uint64_t latest_beside(const struct last_step *step, const struct holder *share)
{
    const struct block_record *own = table_find(&step->newest_blocks, share_key(share));
    const struct latest_block *latest = table_find(&step->latest_by_pid, hash_pair(share->pid, 0) | 1);
    return own && latest && latest->time_us > own->time_us ? latest->share_key : share_key(share);
}

/* Weighs the shares for one stretch of history. False if none has a claim. */
static bool weigh(const struct ledger *ledger, gain_list *list, uint64_t step_bytes)
{
    uint64_t most_seen = 0, most_asked = 0, room_bytes = 0;
    FOR_EACH (gain, list) {
        const struct holder *share = &ledger->shares.items[gain->index];
        gain->weight = !is_derived(share) && can_go_on(share, gain) ? gain->resident_bytes : 0;
        most_seen = max_u64(most_seen, gain->weight);
        most_asked = max_u64(most_asked, open_request(share, gain));
    }
    FOR_EACH (gain, list) {
        gain->weight = gain->weight >= most_seen / 8 ? gain->weight : 0;
        room_bytes += gain->weight ? likely_room(&ledger->shares.items[gain->index]) : 0;
    }
    bool is_request_enough = most_asked >= max_u64(step_bytes / 2, NOTICEABLE_BYTES);
    if (most_seen >= NOTICEABLE_BYTES && (room_bytes >= step_bytes / 2 || !is_request_enough))
        return true;
    FOR_EACH (gain, list) {
        uint64_t asked_bytes = open_request(&ledger->shares.items[gain->index], gain);
        /* Of new blocks that could each have taken the step, one that has begun to fill is the likelier. */
        bool is_candidate = asked_bytes >= max_u64(step_bytes / 2, NOTICEABLE_BYTES);
        gain->weight = is_candidate ? 1 + gain->resident_bytes / (16 * KIB) : 0;
    }
    return is_request_enough;
}

/* With no clear claim, whatever grew or was asked for most in the latest stretch that shows anything. */
static gain_list last_resort(const struct last_step *step)
{
    gain_list list = {0};
    for (size_t i = step->count; i--;) {
        vector_free(&list);
        list = compare(step, &step->history[i]);
        struct gain *best = NULL;
        uint64_t best_bytes = 64 * KIB;
        FOR_EACH (gain, &list) {
            uint64_t bytes = max_u64(gain->resident_bytes, gain->requested_bytes) /
                             (is_derived(&step->ledger.shares.items[gain->index]) ? 8 : 1);
            best = bytes > best_bytes ? gain : best;
            best_bytes = max_u64(best_bytes, bytes);
        }
        if (best) {
            best->weight = 1;
            break;
        }
    }
    return list;
}

/* Looks back one snapshot further each time, until something has clearly grown. */
static gain_list find_claims(const struct last_step *step, uint64_t step_bytes)
{
    for (size_t i = step->count + 1; i-- > (step->count == LAST_STEP_SNAPSHOTS);) {
        gain_list list = compare(step, i ? &step->history[i - 1] : NULL);
        if (weigh(&step->ledger, &list, step_bytes))
            return list;
        vector_free(&list);
    }
    return last_resort(step);
}

/* Whether the last few snapshots saw it grow, even if the very last step was only asked for. */
static bool was_seen_growing(const struct last_step *step, const struct holder *share)
{
    enum { RECENT_SNAPSHOTS = 4 };
    uint64_t key = share_key(share), least_bytes = step->count ? UINT64_MAX : 0;
    for (size_t i = excess(step->count, RECENT_SNAPSHOTS); i < step->count; i++) {
        uint64_t bytes = 0;
        FOR_EACH (old, &step->history[i].shares)
            bytes = share_key(old) == key ? old->raw_bytes : bytes;
        least_bytes = min_u64(least_bytes, bytes);
    }
    return excess(share->raw_bytes, least_bytes) >= NOTICEABLE_BYTES / 4;
}

static struct grower strongest(const struct last_step *step, const gain_list *list)
{
    const struct ledger *ledger = &step->ledger;
    const struct gain *best = NULL;
    uint64_t best_bytes = 0;
    FOR_EACH (gain, list) {
        uint64_t bytes = gain->resident_bytes + ledger->shares.items[gain->index].inferred_bytes + gain->weight;
        if (gain->weight && bytes > best_bytes) {
            best = gain;
            best_bytes = bytes;
        }
    }
    if (!best)
        return (struct grower){0};
    const struct holder *share = &ledger->shares.items[best->index];
    return (struct grower){true, best->resident_bytes >= NOTICEABLE_BYTES / 4 || was_seen_growing(step, share),
                           share_key(share)};
}

/* Returns what could not be given. */
static uint64_t give(struct ledger *ledger, const gain_list *list, uint64_t bytes)
{
    enum { ROUNDS = 4 };
    for (unsigned round = 0; round < ROUNDS && bytes; round++) {
        uint64_t weights = 0, offered_bytes = bytes;
        FOR_EACH (gain, list)
            weights += likely_room(&ledger->shares.items[gain->index]) ? gain->weight : 0;
        FOR_EACH (gain, list) {
            struct holder *share = &ledger->shares.items[gain->index];
            uint64_t part = min_u64(min_u64(scale(offered_bytes, gain->weight, weights), likely_room(share)), bytes);
            share->resident_bytes += part;
            share->inferred_bytes += part;
            share->room_bytes -= share->room_bytes == UNBOUNDED_ROOM_BYTES ? 0 : part;
            bytes -= part;
        }
    }
    return bytes;
}

/* What grew while a snapshot was taken looks unexplained in it, but is part of the step. */
static uint64_t unmeasured_step(const struct last_step *step, uint64_t bytes)
{
    uint64_t lasting_bytes = step->count ? UINT64_MAX : 0;
    for (size_t i = excess(step->count, 3); i < step->count; i++) {
        const struct ledger *earlier = &step->history[i];
        uint64_t gap_bytes = earlier->unexplained_bytes > 0 ? (uint64_t)earlier->unexplained_bytes : 0;
        lasting_bytes = min_u64(lasting_bytes, excess(gap_bytes, earlier->drift_bytes));
    }
    return excess(bytes, holders_resident_bytes(&step->ledger.shares) + lasting_bytes);
}

/* Where the step went to several new blocks of one process, the last to be made is the one that was filling. */
static struct grower pass_on_if_full(const struct last_step *step, struct grower grower)
{
    const holder_list *shares = &step->ledger.shares;
    const struct holder *share = grower.is_found ? holders_find(shares, share_key, grower.key) : NULL;
    if (!share || share->room_bytes >= 16 * KIB)
        return grower;
    const struct holder *latest = holders_find(shares, share_key, latest_beside(step, share));
    return latest && latest != share && latest->inferred_bytes ? (struct grower){true, false, share_key(latest)}
                                                               : grower;
}

struct grower last_step_extend(struct last_step *step, uint64_t bytes)
{
    struct ledger *ledger = &step->ledger;
    uint64_t step_bytes = unmeasured_step(step, bytes);
    gain_list claims = find_claims(step, step_bytes);
    step_bytes = give(ledger, &claims, step_bytes);
    struct grower grower = strongest(step, &claims);
    vector_free(&claims);

    /* Blocks that came after the last snapshot can have taken the rest. */
    gain_list latest = compare(step, step->count ? &step->history[step->count - 1] : NULL);
    FOR_EACH (gain, &latest)
        gain->weight = gain->requested_bytes;
    give(ledger, &latest, step_bytes);
    vector_free(&latest);
    grower = pass_on_if_full(step, grower);
    ledger->bytes = bytes;
    ledger_settle(ledger);
    return grower;
}

struct grower last_step_find_next(const struct last_step *step, uint64_t step_bytes)
{
    gain_list claims = find_claims(step, step_bytes);
    struct grower grower = strongest(step, &claims);
    vector_free(&claims);
    return grower;
}

/* A run of full blocks has ended once its process has made a large block elsewhere. */
static bool grew_last(const struct last_step *step, const struct gain *gain)
{
    const struct holder *share = &step->ledger.shares.items[gain->index];
    return can_go_on(share, gain) && (share->room_bytes >= 16 * KIB || gain->resident_bytes < NOTICEABLE_BYTES ||
                                      latest_beside(step, share) == share_key(share));
}

/* A block that is still filling grew last. If that alone did not bring the job over, the one before it did. */
static struct grower cross_from(const struct last_step *step, const struct ledger *below, uint64_t over_bytes,
                                bool *is_clear)
{
    const struct ledger *ledger = &step->ledger;
    gain_list list = compare(step, below);
    uint64_t going_on_bytes = 0, most_bytes = 0;
    FOR_EACH (gain, &list) {
        const struct holder *share = &ledger->shares.items[gain->index];
        gain->weight = is_derived(share) ? gain->resident_bytes / 8 : gain->resident_bytes;
        going_on_bytes += grew_last(step, gain) && !is_derived(share) ? gain->weight : 0;
        most_bytes = max_u64(most_bytes, gain->weight);
    }
    bool was_last = going_on_bytes >= max_u64(over_bytes, min_u64(most_bytes / 8, NOTICEABLE_BYTES));
    FOR_EACH (gain, &list)
        if (was_last && !grew_last(step, gain))
            gain->weight = 0;
    struct grower grower = strongest(step, &list);
    *is_clear = grower.is_found;
    FOR_EACH (gain, &list) {
        const struct holder *share = &ledger->shares.items[gain->index];
        if (share_key(share) == grower.key && (share->kind == KIND_KERNEL || is_derived(share)))
            *is_clear = gain->resident_bytes >= 2 * NOTICEABLE_BYTES;
    }
    vector_free(&list);
    return grower;
}

/* A short step may hold no sample, and then shows only page tables growing. A longer one is tried in its place. */
struct grower last_step_find_crossing(const struct last_step *step, uint64_t over_bytes)
{
    size_t below = step->count;
    while (below && step->history[below - 1].bytes + over_bytes + NOTICEABLE_BYTES / 2 > step->ledger.bytes)
        below--;
    for (bool is_clear = false;; below--) {
        struct grower grower = cross_from(step, below ? &step->history[below - 1] : NULL, over_bytes, &is_clear);
        if (is_clear || below <= 1)
            return grower;
    }
}

void last_step_forget(struct last_step *step)
{
    while (step->count)
        ledger_free(&step->history[--step->count]);
}
