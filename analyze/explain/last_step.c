#include "explain/last_step.h"

#include <math.h>

#define LEAST_SHARE (1.0 / 12) /* of the strongest claim: a weaker one is from an earlier stretch, and gets nothing */

enum { GIVING_ROUNDS = 4 }; /* what one share has no room for is offered to the others */

static uint64_t give_to(struct holder *share, uint64_t bytes)
{
    bytes = min_u64(bytes, likely_room(share));
    share->resident_bytes += bytes;
    share->inferred_bytes += bytes;
    share->room_bytes -= share->room_bytes == UNBOUNDED_ROOM_BYTES ? 0 : bytes;
    return bytes;
}

static void give(struct ledger *ledger, const claim_list *claims, uint64_t bytes)
{
    struct holder *shares = ledger->shares.items;
    double least = 0;
    FOR_EACH (claim, claims) {
        bytes -= give_to(&shares[claim - claims->items], min_u64(claim->sure_bytes, bytes));
        least = fmax(least, claim->weight * LEAST_SHARE);
    }
    for (unsigned round = 0; round < GIVING_ROUNDS && bytes; round++) {
        double weights = 0, offered_bytes = (double)bytes;
        FOR_EACH (claim, claims)
            weights += claim->weight > least && likely_room(&shares[claim - claims->items]) ? claim->weight : 0;
        FOR_EACH (claim, claims)
            if (claim->weight > least && weights > 0)
                bytes -=
                    give_to(&shares[claim - claims->items], at_most(offered_bytes * claim->weight / weights, bytes));
    }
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

static struct grower strongest_of(const struct last_step *step, claim_list claims)
{
    struct grower grower = claims_strongest(&step->ledger, &claims);
    vector_free(&claims);
    return grower;
}

struct grower last_step_extend(struct last_step *step, uint64_t bytes)
{
    uint64_t step_bytes = unmeasured_step(step, bytes);
    claim_list claims = claims_to_step(step, step_bytes);
    give(&step->ledger, &claims, step_bytes);
    struct grower grower = strongest_of(step, claims);
    step->ledger.bytes = bytes;
    ledger_settle(&step->ledger);
    return grower;
}

struct grower last_step_find_next(const struct last_step *step, uint64_t step_bytes)
{
    return strongest_of(step, claims_to_step(step, step_bytes));
}

struct grower last_step_find_crossing(const struct last_step *step, uint64_t over_bytes)
{
    size_t below = step->count;
    while (below && step->history[below - 1].bytes + over_bytes + MIB / 2 > step->ledger.bytes)
        below--;
    return strongest_of(step, claims_to_excess(step, below, over_bytes));
}

void last_step_remember(struct last_step *step, const struct ledger *ledger)
{
    if (step->count == LAST_STEP_SNAPSHOTS) {
        ledger_free(step->history);
        memmove(step->history, step->history + 1, --step->count * sizeof *step->history);
    }
    struct ledger *kept = &step->history[step->count++];
    *kept = (struct ledger){ledger->time_us, ledger->bytes, .unexplained_bytes = ledger->unexplained_bytes,
                            .drift_bytes = ledger->drift_bytes};
    vector_append(&kept->shares, &ledger->shares);
}

void last_step_forget(struct last_step *step)
{
    while (step->count)
        ledger_free(&step->history[--step->count]);
}
