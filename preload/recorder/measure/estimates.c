#include "recorder/measure/estimates.h"

#include <math.h>
#include <unistd.h>

enum {
    FEWEST_MEASURED = 32, /* pieces of a crowd, and as many again each time that it doubles */
    MOST_MEASURED = 4096,
    LEAST_RUN_STRIDE = 4,               /* the fewest pieces that one of a run stands for */
    BYTES_FOR_ONE_MEASURED = 256 << 10, /* one large block can matter by itself, so more of those are measured */
    ROUGH_SHARE = 8,                    /* of the process: a probe that stands for more says next to nothing */
    FULL_SHARE = 32,                    /* of a block: alignment leaves less than this part unused */
    TURNS = 8,                          /* a full block is measured in one scan of so many */
    PLAUSIBLE_ERRORS = 3,               /* standard deviations */
};

/* The pieces beyond the first. Each measured one is weighed by the number that it stands for. */
struct crowd {
    uint64_t key, size_class, count;
    unsigned doublings;
    bool is_of_samples, has_holes;
    double bytes, weighed_bytes, squared_bytes, cell_bytes;
    double private_bytes, shared_bytes, orphaned_bytes;
    double squared_shares; /* that are resident, by weighed bytes */
};

/* Of one holding. */
struct error {
    double seen_variance, unseen_variance;
    uint64_t size, found_bytes; /* of its estimated ranges */
};

struct estimates estimates_new(struct table *holdings, struct pagemap *pagemap, unsigned detail_shift, unsigned turn)
{
    return (struct estimates){
        holdings, pagemap, detail_shift, TABLE_OF(struct crowd), .errors = TABLE_OF(struct error), .turn = turn};
}

void estimates_free(struct estimates *estimates)
{
    table_free(&estimates->crowds);
    table_free(&estimates->errors);
}

static void add_to_sum(struct estimates *estimates, struct residency found)
{
    estimates->sum.private_bytes += found.private_bytes;
    estimates->sum.shared_bytes += found.shared_bytes;
    estimates->sum.orphaned_bytes += found.orphaned_bytes;
}

struct residency estimates_measure(struct estimates *estimates, uint64_t start, uint64_t end)
{
    struct residency found = pagemap_measure(estimates->pagemap, start, end);
    add_to_sum(estimates, found);
    return found;
}

static void add_to_holding(struct estimates *estimates, uint64_t key, struct residency found)
{
    if (found.private_bytes || found.shared_bytes)
        holding_add_resident(table_at(estimates->holdings, key), found);
}

/* The same for a piece of `size`. */
static void add_piece(struct estimates *estimates, uint64_t key, struct residency found, uint64_t size)
{
    add_to_holding(estimates, key, found);
    if (found.private_bytes || found.shared_bytes)
        holding_add_fill(table_at(estimates->holdings, key), found.private_bytes + found.shared_bytes, size);
}

static void add_error(struct estimates *estimates, uint64_t key, uint64_t size, struct residency found, double variance)
{
    struct error *error = table_at(&estimates->errors, key);
    error->seen_variance += variance;
    error->unseen_variance += (double)found.cell_bytes * (double)found.cell_bytes;
    error->size += size;
    error->found_bytes += found.private_bytes + found.shared_bytes;
}

/* Pieces mostly come in turns of two: a block, and the gap after it. */
static struct crowd *crowd_of(struct estimates *estimates, uint64_t key, uint64_t size_class)
{
    struct crowd **recent = estimates->recent;
    for (size_t i = 0; i < LENGTH_OF(estimates->recent); i++)
        if (recent[i] && recent[i]->key == key && recent[i]->size_class == size_class)
            return recent[i];
    const unsigned char *slots = estimates->crowds.slots;
    struct crowd *crowd = table_at(&estimates->crowds, hash_pair(key, size_class) | 1);
    crowd->key = key;
    crowd->size_class = size_class;
    recent[1] = slots == estimates->crowds.slots ? recent[0] : NULL;
    return recent[0] = crowd;
}

/* The piece counts as `bytes`, and stands for `stride` pieces. */
static void measure_for_crowd(struct estimates *estimates, struct crowd *crowd, uint64_t start, uint64_t end,
                              double bytes, double stride)
{
    uint64_t size = end - start;
    struct residency found = pagemap_measure(estimates->pagemap, start, end);
    double weighed_bytes = bytes * stride, weight = weighed_bytes / (double)size,
           share = (double)(found.private_bytes + found.shared_bytes) / (double)size;
    crowd->has_holes |= excess(size, found.private_bytes + found.shared_bytes) > size / FULL_SHARE;
    crowd->weighed_bytes += weighed_bytes;
    crowd->squared_bytes += stride > 1 ? weighed_bytes * weighed_bytes : 0;
    crowd->cell_bytes = stride > 1 ? weighed_bytes : 0;
    crowd->private_bytes += weight * (double)found.private_bytes;
    crowd->shared_bytes += weight * (double)found.shared_bytes;
    crowd->orphaned_bytes += weight * (double)found.orphaned_bytes;
    crowd->squared_shares += weighed_bytes * share * share;
}

static uint64_t first_pieces(const struct estimates *estimates, uint64_t size)
{
    return clamp_u64(size / BYTES_FOR_ONE_MEASURED, FEWEST_MEASURED, MOST_MEASURED) << estimates->detail_shift;
}

uint64_t estimates_join_run(struct estimates *estimates, uint64_t key, uint64_t count, uint64_t size)
{
    struct crowd *crowd = crowd_of(estimates, key, (uint64_t)__builtin_clzll(size));
    uint64_t first = first_pieces(estimates, size), pieces = scale(2 * first, count, crowd->count + count) + 1;
    if (pieces > count / LEAST_RUN_STRIDE)
        return 0;
    for (crowd->count += count; crowd->count >= first << (crowd->doublings + 1);)
        crowd->doublings++;
    return pieces;
}

void estimates_add_for_run(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end, double run_bytes)
{
    if (start >= end)
        return;
    struct crowd *crowd = crowd_of(estimates, key, (uint64_t)__builtin_clzll(end - start));
    crowd->bytes += run_bytes;
    measure_for_crowd(estimates, crowd, start, end, (double)(end - start), run_bytes / (double)(end - start));
}

uint64_t estimates_salt(struct estimates *estimates, uint64_t key, uint64_t size)
{
    return crowd_of(estimates, key, (uint64_t)__builtin_clzll(size))->has_holes ? 0 : estimates->pagemap->salt;
}

/* Steps of the golden ratio choose neighbours more evenly than chance would, and fall in with no pattern. */
static bool is_chosen(uint64_t start, uint64_t size, uint64_t salt, uint64_t stride)
{
    return (start >> (63 - __builtin_clzll(size))) * GOLDEN_RATIO_BITS + salt <= UINT64_MAX / stride;
}

/* False for one of the first pieces, which the caller measures. `factor` is 0 unless it is a sample. */
static bool join_crowd(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end, double factor)
{
    uint64_t size = end - start, size_class = (uint64_t)__builtin_clzll(size);
    struct crowd *crowd = crowd_of(estimates, key, size_class);
    uint64_t first = first_pieces(estimates, size);
    if (crowd->count++ < first)
        return false;
    double bytes = (double)size * (factor > 0 ? factor : 1);
    crowd->is_of_samples = factor > 0;
    crowd->bytes += bytes;
    if (crowd->count >= first << (crowd->doublings + 1))
        crowd->doublings++;
    uint64_t stride = UINT64_C(1) << crowd->doublings;
    if (is_chosen(start, size, estimates_salt(estimates, key, size), stride))
        measure_for_crowd(estimates, crowd, start, end, bytes, (double)stride);
    return true;
}

struct residency estimates_add(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end)
{
    if (start >= end || join_crowd(estimates, key, start, end, 0))
        return (struct residency){0};
    struct residency found = estimates_measure(estimates, start, end);
    add_piece(estimates, key, found, end - start);
    double half_cell_bytes = (double)found.cell_bytes / 2;
    if (found.cell_bytes)
        add_error(estimates, key, end - start, found, half_cell_bytes * half_cell_bytes * (double)found.mixed_cells);
    return found;
}

bool estimates_trusts(const struct estimates *estimates, const struct range *block)
{
    return block->fullness && estimates->turn && (hash_add(0, block->start) + estimates->turn) % TURNS;
}

void estimates_add_block(struct estimates *estimates, uint64_t key, struct range *block)
{
    uint64_t size = block->end - block->start, page_bytes = (uint64_t)getpagesize();
    if (estimates_trusts(estimates, block)) {
        struct residency known = {.private_bytes = excess(size, (block->fullness - 1U) * page_bytes)};
        add_to_sum(estimates, known);
        add_piece(estimates, key, known, size);
        estimates->has_trusted = true;
        return;
    }
    struct residency found = estimates_add(estimates, key, block->start, block->end);
    uint64_t lacking_bytes = excess(size, found.private_bytes), lacking_pages = lacking_bytes / page_bytes;
    bool is_full =
        !found.cell_bytes && !found.shared_bytes && lacking_bytes <= size / FULL_SHARE && lacking_pages < UINT8_MAX;
    block->fullness = is_full && estimates->turn ? (uint8_t)(lacking_pages + 1) : 0;
}

static struct residency times(double factor, double private_bytes, double shared_bytes, double orphaned_bytes)
{
    return (struct residency){.private_bytes = (uint64_t)(factor * private_bytes),
                              .shared_bytes = (uint64_t)(factor * shared_bytes),
                              .orphaned_bytes = (uint64_t)(factor * orphaned_bytes)};
}

void estimates_add_sample(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end, double factor)
{
    if (join_crowd(estimates, key, start, end, factor))
        return;
    struct residency found = pagemap_measure(estimates->pagemap, start, end);
    add_piece(estimates, key,
              times(factor, (double)found.private_bytes, (double)found.shared_bytes, (double)found.orphaned_bytes),
              (uint64_t)(factor * (double)(end - start)));
}

void estimates_finish(struct estimates *estimates)
{
    TABLE_FOR_EACH (struct crowd, crowd, &estimates->crowds) {
        if (crowd->weighed_bytes <= 0)
            continue;
        struct residency found = times(crowd->bytes / crowd->weighed_bytes, crowd->private_bytes, crowd->shared_bytes,
                                       crowd->orphaned_bytes);
        /* The size of one piece that is as full as those which hold the crowd's pages. */
        double found_bytes = crowd->private_bytes + crowd->shared_bytes,
               size = found_bytes > 0
                          ? (double)(found.private_bytes + found.shared_bytes) * found_bytes / crowd->squared_shares
                          : 0;
        add_piece(estimates, crowd->key, found, (uint64_t)size);
        if (crowd->is_of_samples)
            continue;
        add_to_sum(estimates, found);
        double mean = found_bytes / crowd->weighed_bytes,
               spread = crowd->squared_shares / crowd->weighed_bytes - mean * mean;
        found.cell_bytes = (uint64_t)crowd->cell_bytes;
        add_error(estimates, crowd->key, (uint64_t)crowd->bytes, found, fmax(spread, 0) * crowd->squared_bytes);
    }
}

uint64_t estimates_plausible_error_bytes(const struct estimates *estimates)
{
    double all = 0;
    TABLE_FOR_EACH (struct error, error, &estimates->errors)
        all += error->seen_variance;
    return (uint64_t)(PLAUSIBLE_ERRORS * sqrt(all));
}

uint64_t estimates_ambiguous_bytes(const struct estimates *estimates)
{
    double all = 0, largest = 0;
    TABLE_FOR_EACH (struct error, error, &estimates->errors) {
        all += error->seen_variance;
        largest = fmax(largest, error->seen_variance);
    }
    return (uint64_t)sqrt(fmax(all - largest, 0));
}

static uint64_t room_to_move(const struct error *error, bool adds)
{
    return adds ? excess(error->size, error->found_bytes) : error->found_bytes;
}

/* Its shared pages keep their proportion. */
static void move(struct estimates *estimates, struct error *error, uint64_t bytes, bool adds)
{
    struct holding *holding = table_at(estimates->holdings, table_key(error));
    uint64_t held_bytes = holding->private_bytes + holding->shared_bytes;
    bytes = adds ? bytes : min_u64(bytes, held_bytes);
    uint64_t shared_bytes = scale(bytes, holding->shared_bytes, held_bytes), sign = adds ? 1 : UINT64_MAX;
    struct residency change = {.private_bytes = sign * (bytes - shared_bytes),
                               .shared_bytes = sign * shared_bytes,
                               .orphaned_bytes = sign * scale(bytes, holding->orphaned_bytes, held_bytes)};
    holding_add_resident(holding, change);
    add_to_sum(estimates, change);
    error->found_bytes += sign * bytes;
}

static void fit(struct estimates *estimates, uint64_t bytes, bool with_unseen)
{
    uint64_t sum = estimates->sum.private_bytes + estimates->sum.shared_bytes;
    bool adds = bytes > sum;
    double all = 0;
    TABLE_FOR_EACH (struct error, error, &estimates->errors)
        all += !room_to_move(error, adds) ? 0 : with_unseen ? error->unseen_variance : error->seen_variance;
    if (all < 1)
        return;
    double moved_bytes = fmin((double)distance(bytes, sum), PLAUSIBLE_ERRORS * sqrt(all));
    TABLE_FOR_EACH (struct error, error, &estimates->errors) {
        double share = fmin((with_unseen ? error->unseen_variance : error->seen_variance) / all, 1);
        uint64_t part = min_u64((uint64_t)(moved_bytes * share), room_to_move(error, adds));
        if (part)
            move(estimates, error, part, adds);
    }
}

void estimates_recall(struct estimates *estimates, const struct table *earlier)
{
    double rough_bytes = (double)(estimates->sum.private_bytes + estimates->sum.shared_bytes) / ROUGH_SHARE;
    TABLE_FOR_EACH (struct error, error, &estimates->errors) {
        const struct holding *was = table_find(earlier, table_key(error)),
                             *is = table_find(estimates->holdings, table_key(error));
        if (!was || !is || sqrt(error->unseen_variance) < rough_bytes)
            continue;
        uint64_t was_bytes = was->private_bytes + was->shared_bytes, is_bytes = is->private_bytes + is->shared_bytes;
        bool adds = was_bytes > is_bytes;
        move(estimates, error, min_u64(distance(was_bytes, is_bytes), room_to_move(error, adds)), adds);
    }
}

void estimates_fit(struct estimates *estimates, uint64_t bytes)
{
    fit(estimates, bytes, false);
}

void estimates_fit_unseen(struct estimates *estimates, uint64_t bytes)
{
    fit(estimates, bytes, true);
}
