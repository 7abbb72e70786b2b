#include "explain/claims.h"

#include <math.h>

#include "ledger/wavering.h"

#define LEAST_STEP_BYTES (4 * MIB) /* a request must be this large to be a whole sign */
#define ROUNDING_BYTES (16 * KIB)  /* a block with no more room is full */
#define PAGE_BYTES (4 * KIB)

/* Weights. */
#define PASSED_ON (1.0 / 16)     /* what a clear stretch leaves to earlier ones */
#define TELLING 0.01             /* a claim below this is a guess: two clear stretches have shown something else */
#define ROOM_ALONE 1e-3          /* less than any good sign of the last three stretches */
#define OF_DIFFERENCE (1.0 / 64) /* a row that is a difference of others moves with their errors */
#define OF_RESERVE 0.25          /* a request that may never be filled: a reserve, or one that was left for the next */

enum { RUN_OF_BLOCKS = 4 };
enum { LONG_STRETCH_SHARE = 10 }; /* of the run: what did not grow for so long is as likely to have ended */

/* What a share held at the start of the stretch that is being read, as far as it has kept that until the moment. */
struct state {
    uint64_t raw_bytes, requested_bytes;
    uint64_t gained_bytes, asked_bytes; /* in that stretch */
    double filled_part;                 /* of its blocks at the start; 1 unless they are a run */
    bool has_sign;
    bool has_ended;  /* a run of blocks that made no more while other things clearly happened */
    bool is_newborn; /* it made one block in that stretch */
};

struct weighing {
    const struct last_step *step;
    const holder_list *shares;
    struct state *states;
    claim_list claims;
    uint64_t step_bytes;
    struct wavering wavering;
    uint64_t used_bytes;     /* by the job, at the start of the stretch that is being read */
    uint64_t wavering_bytes; /* the most that a wavering share can have gained in it */
    uint64_t own_bytes;      /* what the job's own pages gained in it */
    double weight;           /* that is left */
};

static double part_of(uint64_t part, uint64_t whole)
{
    return part >= whole ? part > 0 : (double)part / (double)whole;
}

/* Or one that only follows the others. */
static bool is_difference(const struct holder *share)
{
    return share->kind == KIND_ALLOCATOR_FREE || share->kind == KIND_MEMTRACE ||
           share->subject == SUBJECT_PAGE_TABLES || (share->kind == KIND_HEAP && share->subject == SUBJECT_UNSAMPLED);
}

/* What no request bounds would take any step, however small it is itself. So it may grow only to a few times its
 * measured size; and the kernel's memory, which follows the rest, to twice that size. */
uint64_t likely_room(const struct holder *share)
{
    if (share->room_bytes < UNBOUNDED_ROOM_BYTES || share->kind == KIND_SHARED_MEMORY)
        return share->room_bytes;
    uint64_t measured_bytes = excess(share->resident_bytes, share->inferred_bytes);
    return excess(measured_bytes * (share->kind == KIND_KERNEL ? 1 : 4), share->inferred_bytes);
}

static double room_for_step(const struct holder *share, uint64_t step_bytes)
{
    return part_of(excess(likely_room(share), ROUNDING_BYTES), max_u64(step_bytes / 2, NOISE_BYTES));
}

/* Whether its process has since made a large block elsewhere. */
static bool is_superseded(const struct last_step *step, const struct holder *share)
{
    const struct block_record *own = table_find(&step->newest_blocks, share_key(share));
    const struct latest_block *latest = table_find(&step->latest_by_pid, hash_pair(share->pid, 0) | 1);
    return own && latest && latest->time_us > own->time_us && latest->share_key != share_key(share);
}

static struct weighing weighing_new(const struct last_step *step, uint64_t step_bytes)
{
    const holder_list *shares = &step->ledger.shares;
    struct weighing weighing = {step,
                                shares,
                                allocate_zeroed(shares->count, sizeof *weighing.states),
                                {allocate_zeroed(shares->count, sizeof(struct claim)), shares->count, shares->count},
                                step_bytes,
                                wavering_find(step->history, step->count, shares),
                                step->ledger.bytes + step_bytes,
                                .weight = 1};
    FOR_EACH (share, shares)
        weighing.states[share - shares->items] =
            (struct state){.raw_bytes = share->raw_bytes, .requested_bytes = share->requested_bytes};
    return weighing;
}

static claim_list weighing_finish(struct weighing *weighing)
{
    free(weighing->states);
    free(weighing->wavering.wavers);
    return weighing->claims;
}

/* Goes back to the start of a stretch: a snapshot, or with NULL the start of the trace. */
static void go_back(struct weighing *weighing, const struct ledger *earlier)
{
    struct table before = TABLE_OF(const struct holder *);
    uint64_t freed_bytes = 0, taken_bytes = 0, start_bytes = earlier ? earlier->bytes : 0;
    bool shows_leak = false;
    weighing->own_bytes = 0;
    if (earlier)
        FOR_EACH (share, &earlier->shares)
            *(const struct holder **)table_at(&before, share_key(share)) = share;
    for (size_t i = 0; i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i], *const *found = table_find(&before, share_key(share));
        const struct holder *old = found ? *found : &(struct holder){0};
        const struct block_record *block = table_find(&weighing->step->newest_blocks, share_key(share));
        struct state *state = &weighing->states[i];
        /* A block that took the place of an equal one is growth. */
        bool is_new =
            earlier && block && !block->is_resized && block->time_us > earlier->time_us && share->requested_bytes;
        uint64_t kept_bytes = is_new ? excess(share->requested_bytes, block->size) : UINT64_MAX;
        uint64_t fallen_bytes = excess(old->raw_bytes, state->raw_bytes);
        state->gained_bytes = excess(state->raw_bytes, min_u64(old->raw_bytes, kept_bytes));
        state->asked_bytes = excess(state->requested_bytes, min_u64(old->requested_bytes, kept_bytes));
        state->raw_bytes -= state->gained_bytes;
        state->requested_bytes -= state->asked_bytes;
        state->filled_part = old->blocks >= RUN_OF_BLOCKS ? part_of(old->raw_bytes, old->requested_bytes) : 1;
        state->is_newborn = block && state->asked_bytes >= block->size && state->asked_bytes < 2 * block->size;
        if (!state->has_sign) {
            weighing->claims.items[i].is_run = state->asked_bytes && share->blocks >= RUN_OF_BLOCKS;
            state->has_ended =
                weighing->claims.items[i].is_run && !share->is_sampled && weighing->weight < 2 * PASSED_ON;
        }
        state->has_sign |= state->gained_bytes || state->asked_bytes;
        weighing->own_bytes += share->kind == KIND_KERNEL ? 0 : state->gained_bytes;
        if (!weighing->wavering.wavers[i] && !is_difference(share)) {
            freed_bytes += fallen_bytes;
            taken_bytes += max_u64(state->gained_bytes, share->is_sampled ? state->asked_bytes : 0);
            shows_leak |= share->is_sampled && state->asked_bytes;
        }
    }
    table_free(&before);
    uint64_t left_bytes = excess(weighing->used_bytes + freed_bytes, start_bytes + taken_bytes);
    weighing->wavering_bytes = wavering_most_bytes(&weighing->wavering, left_bytes, shows_leak);
    weighing->used_bytes = start_bytes;
}

static void pass_on(struct weighing *weighing, double clearness)
{
    weighing->weight *= 1 - (1 - PASSED_ON) * fmin(clearness, 1);
}

static void add_sign(struct weighing *weighing, size_t index, double part, bool is_seen)
{
    struct claim *claim = &weighing->claims.items[index];
    if (weighing->states[index].has_ended)
        return;
    claim->weight += weighing->weight * part;
    claim->seen_weight += is_seen ? weighing->weight * part : 0;
}

static double telling_bytes(const struct weighing *weighing, size_t index, uint64_t bytes)
{
    const struct holder *share = &weighing->shares->items[index];
    /* A new page needs a page of tables at most. Further ones are for memory that was there, such as a shared table. */
    if (share->subject == SUBJECT_PAGE_TABLES && bytes > 2 * weighing->own_bytes)
        return (double)(bytes - weighing->own_bytes);
    double telling = (double)bytes * (is_difference(share) ? OF_DIFFERENCE
                                      : share->is_sampled  ? part_of(bytes, bytes + SAMPLING_NOISE_BYTES)
                                                           : 1);
    return weighing->wavering.wavers[index] ? fmin(telling, (double)weighing->wavering_bytes) : telling;
}

/* One fault may be a huge page, so even a few outweigh stale signs. Those in a new block are not sampled. */
static void weigh_faults(struct weighing *weighing, uint64_t since_us)
{
    double clearness = 0;
    for (size_t i = 0; weighing->step->writers.count && i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i];
        uint64_t key = share_key(share), faults = 0;
        FOR_EACH (writer, &weighing->step->writers)
            faults += writer->share_key == key && writer->time_us > since_us ? writer->faults : 0;
        double part = fmax(part_of(faults * PAGE_BYTES, max_u64(weighing->step_bytes, LEAST_STEP_BYTES)), 2 * TELLING);
        part *= faults ? room_for_step(share, weighing->step_bytes) : 0;
        add_sign(weighing, i, part, true);
        clearness += part;
    }
    pass_on(weighing, clearness);
}

static uint64_t open_request(const struct weighing *weighing, size_t index)
{
    const struct holder *share = &weighing->shares->items[index];
    const struct state *state = &weighing->states[index];
    uint64_t likely_bytes = at_most((double)state->asked_bytes * state->filled_part, state->asked_bytes);
    uint64_t bytes = min_u64(excess(likely_bytes, state->gained_bytes), share->room_bytes);
    if (state->gained_bytes && share->blocks >= RUN_OF_BLOCKS) /* a snapshot has seen how full the others got */
        bytes = min_u64(bytes, share->requested_bytes / share->blocks);
    return excess(bytes, weighing->claims.items[index].sure_bytes);
}

/* A program fills a block before it asks for the next, if it fills it at all. */
static void take_out_filled_requests(struct weighing *weighing)
{
    for (size_t i = 0; i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i];
        uint64_t bytes = open_request(weighing, i);
        if (bytes && bytes <= weighing->step_bytes && holder_will_be_filled(share) &&
            is_superseded(weighing->step, share)) {
            weighing->claims.items[i].sure_bytes = bytes;
            weighing->step_bytes -= bytes;
        }
    }
}

/* What use gained while the last snapshot was taken cannot be a later block's. It is the end of one that was filling.
 */
static void take_out_drift(struct weighing *weighing, const struct ledger *last)
{
    uint64_t drift_bytes = last->unexplained_bytes > 0 ? (uint64_t)last->unexplained_bytes : 0;
    drift_bytes = min_u64(min_u64(drift_bytes, last->drift_bytes), weighing->step_bytes);
    for (size_t i = 0; i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i];
        struct claim *claim = &weighing->claims.items[i];
        if (share->is_sampled || !share->requested_bytes || claim->sure_bytes || !is_superseded(weighing->step, share))
            continue;
        claim->sure_bytes = min_u64(min_u64(share->room_bytes, weighing->states[i].gained_bytes), drift_bytes);
        drift_bytes -= claim->sure_bytes;
    }
}

static double request_sign(const struct weighing *weighing, size_t index)
{
    const struct holder *share = &weighing->shares->items[index];
    uint64_t bytes = open_request(weighing, index);
    if (!bytes)
        return 0;
    return part_of(at_most(telling_bytes(weighing, index, bytes), bytes),
                   max_u64(weighing->step_bytes, LEAST_STEP_BYTES)) *
           (holder_will_be_filled(share) ? 1 : OF_RESERVE) * (is_superseded(weighing->step, share) ? OF_RESERVE : 1);
}

/* A process that has turned to a new block did the rest of its growing before that. Returns the bytes by which this
 * has made the others' gains count less. */
static uint64_t put_newborn_first(struct weighing *weighing)
{
    const struct holder *shares = weighing->shares->items, *newborn = NULL;
    double clearness = 0;
    for (size_t i = 0; i < weighing->shares->count; i++) {
        const struct state *state = &weighing->states[i];
        double own =
            state->is_newborn && !is_superseded(weighing->step, &shares[i])
                ? fmax(part_of(state->gained_bytes, state->gained_bytes + NOISE_BYTES), request_sign(weighing, i)) *
                      room_for_step(&shares[i], weighing->step_bytes)
                : 0;
        newborn = own > clearness ? &shares[i] : newborn;
        clearness = fmax(clearness, own);
    }
    uint64_t earlier_bytes = 0;
    for (size_t i = 0; newborn && i < weighing->shares->count; i++) {
        if (&shares[i] == newborn || (shares[i].pid && shares[i].pid != newborn->pid))
            continue;
        struct state *state = &weighing->states[i];
        uint64_t bytes = at_most((double)state->gained_bytes * clearness, state->gained_bytes);
        state->gained_bytes -= bytes;
        earlier_bytes += bytes;
    }
    return earlier_bytes;
}

/* Whether it asks as it grows, and so needs no room: block after block, or for one block that was enlarged until the
 * job was full. */
static bool goes_on(const struct weighing *weighing, size_t index)
{
    const struct holder *share = &weighing->shares->items[index];
    const struct block_record *block = table_find(&weighing->step->newest_blocks, share_key(share));
    return weighing->states[index].asked_bytes &&
           (share->blocks >= RUN_OF_BLOCKS || (block && block->is_resized && weighing->step->full.snapshots));
}

/* `rise_bytes` is the whole job's: a rise that has since been freed speaks against whatever did not grow in it.
 * So does the stretch's length, from 0 to 1, as far as there was room to grow. */
static void weigh_stretch(struct weighing *weighing, uint64_t rise_bytes, double length)
{
    double gained_bytes = 0, able_bytes = 0, requests = 0;
    uint64_t earlier_bytes = put_newborn_first(weighing);
    for (size_t i = 0; i < weighing->shares->count; i++) {
        gained_bytes += telling_bytes(weighing, i, weighing->states[i].gained_bytes);
        requests += request_sign(weighing, i);
    }
    gained_bytes = fmax(gained_bytes, (double)excess(rise_bytes, earlier_bytes));
    for (size_t i = 0; i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i];
        double bytes = telling_bytes(weighing, i, weighing->states[i].gained_bytes) *
                       (goes_on(weighing, i) ? 1 : room_for_step(share, weighing->step_bytes));
        add_sign(weighing, i, bytes / (gained_bytes + NOISE_BYTES), true);
        able_bytes += bytes;
    }
    /* A request that the snapshot found still empty is the weaker sign. */
    double seen = able_bytes / (gained_bytes + NOISE_BYTES), asked = fmin(requests, 1) * (1 - seen * (1 - OF_RESERVE));
    for (size_t i = 0; requests > 0 && i < weighing->shares->count; i++)
        add_sign(weighing, i, asked * request_sign(weighing, i) / requests, false);
    pass_on(weighing, fmax(fmax(seen + asked, length), part_of(rise_bytes, rise_bytes + 2 * LEAST_STEP_BYTES)));
}

/* Of blocks that have stood empty, one large one is likelier to be filled at once than many small ones. */
static void weigh_room(struct weighing *weighing)
{
    for (size_t i = 0; weighing->step_bytes >= LEAST_STEP_BYTES && i < weighing->shares->count; i++) {
        const struct holder *share = &weighing->shares->items[i];
        if (share->requested_bytes && !share->is_sampled && share->room_bytes >= weighing->step_bytes / 2)
            weighing->claims.items[i].weight +=
                ROOM_ALONE * (holder_will_be_filled(share) ? 1 : OF_RESERVE) *
                sqrt(part_of(share->room_bytes / max_u64(share->blocks, 1), weighing->step_bytes));
    }
}

static void weigh_readings(struct weighing *weighing, uint64_t step_bytes)
{
    const struct last_step *step = weighing->step;
    FOR_EACH (claim, &weighing->claims) {
        bool is_kernels = weighing->shares->items[claim - weighing->claims.items].kind == KIND_KERNEL;
        uint64_t others_bytes =
            is_kernels ? excess(step->read_bytes, step->read_kernel_bytes) : step->read_kernel_bytes;
        double left = 1 - (1 - PASSED_ON) * part_of(others_bytes, max_u64(step_bytes, step->read_bytes) + NOISE_BYTES);
        claim->weight *= left;
        claim->seen_weight *= left;
    }
}

claim_list claims_to_step(const struct last_step *step, uint64_t step_bytes)
{
    struct weighing weighing = weighing_new(step, step_bytes);
    const struct ledger *history = step->history;
    weigh_faults(&weighing, step->count ? history[step->count - 1].time_us : 0);
    for (size_t i = step->count + 1;
         i-- > (step->count == LAST_STEP_SNAPSHOTS) && weighing.weight > ROOM_ALONE * PASSED_ON;) {
        go_back(&weighing, i ? &history[i - 1] : NULL);
        if (i == step->count)
            take_out_filled_requests(&weighing);
        if (i + 1 == step->count)
            take_out_drift(&weighing, &history[i]);
        const struct ledger *end = i < step->count ? &history[i] : &step->ledger;
        uint64_t from_us = i ? history[i - 1].time_us : 0;
        bool had_room = !step->full.snapshots || from_us < step->full.time_us;
        uint64_t span_us = had_room ? excess(end->time_us, from_us) : 0;
        weigh_stretch(&weighing, i && i < step->count ? excess(end->bytes, history[i - 1].bytes) : 0,
                      part_of(span_us, span_us + step->ledger.time_us / LONG_STRETCH_SHARE));
    }
    weigh_room(&weighing);
    weigh_readings(&weighing, step_bytes);
    return weighing_finish(&weighing);
}

/* A block that is still filling grew last, and so did a run of blocks whose process has made no other since. */
static bool grew_last(const struct weighing *weighing, size_t index)
{
    const struct holder *share = &weighing->shares->items[index];
    return share->room_bytes >= min_u64(weighing->states[index].gained_bytes / 16, NOISE_BYTES) + ROUNDING_BYTES ||
           (weighing->claims.items[index].is_run && !is_superseded(weighing->step, share));
}

/* Here the rise was measured, and only its order was not. If what grew last covers the excess, the rest came before. */
claim_list claims_to_excess(const struct last_step *step, size_t below, uint64_t over_bytes)
{
    struct weighing weighing = weighing_new(step, 0);
    for (size_t start = below + 1; start-- > (below > 0) && weighing.weight > TELLING;) {
        go_back(&weighing, start ? &step->history[start - 1] : NULL);
        double all_bytes = 0, last_bytes = 0;
        for (size_t i = 0; i < weighing.shares->count; i++) {
            double bytes = telling_bytes(&weighing, i, weighing.states[i].gained_bytes);
            all_bytes += bytes;
            last_bytes += grew_last(&weighing, i) ? bytes : 0;
        }
        bool was_last = last_bytes >= fmax((double)over_bytes, fmin(all_bytes / 8, 4 * NOISE_BYTES));
        double whole_bytes = (was_last ? last_bytes : all_bytes) + NOISE_BYTES;
        for (size_t i = 0; i < weighing.shares->count; i++)
            if (!was_last || grew_last(&weighing, i))
                add_sign(&weighing, i, telling_bytes(&weighing, i, weighing.states[i].gained_bytes) / whole_bytes,
                         true);
        pass_on(&weighing, 1 - NOISE_BYTES / whole_bytes);
    }
    return weighing_finish(&weighing);
}

struct sum {
    double weight, seen_weight;
    const struct claim *strongest;
};

struct grower claims_strongest(const struct ledger *ledger, const claim_list *claims)
{
    struct table sums = TABLE_OF(struct sum);
    double seen_weight = 0;
    FOR_EACH (claim, claims) {
        if (claim->weight <= 0)
            continue;
        struct sum *sum = table_at(&sums, row_key(&ledger->shares.items[claim - claims->items]));
        seen_weight += claim->seen_weight;
        *sum = (struct sum){sum->weight + claim->weight, sum->seen_weight + claim->seen_weight,
                            sum->strongest && sum->strongest->weight >= claim->weight ? sum->strongest : claim};
    }
    struct sum best = {0}, rival = {0};
    TABLE_FOR_EACH (struct sum, sum, &sums) {
        /* Ties go by the ledger's order, and not by the table's. */
        bool is_best = !best.strongest || sum->weight > best.weight ||
                       (sum->weight >= best.weight && sum->strongest < best.strongest);
        rival = is_best ? best : sum->weight > rival.weight ? *sum : rival;
        best = is_best ? *sum : best;
    }
    table_free(&sums);
    if (!best.strongest)
        return (struct grower){0};
    bool is_one_of_many = seen_weight > 1.0 / 2 && best.seen_weight > best.weight / 2;
    enum certainty certainty = best.seen_weight >= TELLING || is_one_of_many              ? CERTAINTY_MEASURED
                               : best.weight >= TELLING && best.weight > 2 * rival.weight ? CERTAINTY_INFERRED
                                                                                          : CERTAINTY_GUESS;
    bool has_rival = certainty == CERTAINTY_GUESS && rival.strongest && rival.weight >= best.weight * TELLING;
    return (struct grower){true, best.strongest->is_run, certainty,
                           share_key(&ledger->shares.items[best.strongest - claims->items]),
                           has_rival ? share_key(&ledger->shares.items[rival.strongest - claims->items]) : 0};
}
