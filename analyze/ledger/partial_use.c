#include "ledger/partial_use.h"

enum {
    PER_MILLE = 1000,
    EARLIER_PERCENT = 75, /* of what it holds: since then, blocks that fill in step have clearly got fuller */
    EVEN_PERCENT = 90,    /* the mean fill of equally full blocks, against their measured one */
};

/* The figure was rounded up. */
static uint64_t used_bytes_of(const struct holder *holder)
{
    return scale(holder->requested_bytes, holder->fill_per_mille - 1, PER_MILLE);
}

static struct timeline_entry earlier_entry(const struct timeline *timeline, const struct holder *holder)
{
    const uint32_t *index_plus_one = table_find(&timeline->indexes, row_key(holder));
    struct timeline_entry earlier = {0};
    FOR_EACH (moment, &timeline->moments) {
        struct timeline_entry entry = index_plus_one ? moment_entry(moment, *index_plus_one - 1) : earlier;
        if (entry.fill_per_mille && entry.resident_bytes > earlier.resident_bytes &&
            entry.resident_bytes <= percent_of(holder->resident_bytes, EARLIER_PERCENT))
            earlier = entry;
    }
    return earlier;
}

/* In step, the blocks get fuller as fast as the holder grows; half as fast is taken for that. Where no snapshot shows
 * the growth, they are at least all equally full. */
static bool may_fill_in_step(const struct timeline *timeline, const struct holder *holder)
{
    struct timeline_entry earlier = earlier_entry(timeline, holder);
    if (earlier.resident_bytes < percent_of(holder->resident_bytes, 100 - EARLIER_PERCENT))
        return percent_of(used_bytes_of(holder), EVEN_PERCENT) <= holder->resident_bytes;
    uint64_t in_step = scale(earlier.fill_per_mille, holder->resident_bytes, earlier.resident_bytes);
    return 2 * holder->fill_per_mille > earlier.fill_per_mille + in_step;
}

/* That is the most that one of them may need. */
static bool is_reserved_by_vectors(const struct holder *holder)
{
    for (size_t i = 0; holder->stack && i < holder->stack->count; i++)
        if (holder->stack->frames[i].function && strcmp(holder->stack->frames[i].function, "std::vector::reserve") == 0)
            return true;
    return false;
}

uint64_t partial_use_bytes(const struct timeline *timeline, const struct holder *holder)
{
    bool is_partial = holder->fill_per_mille && holder->fill_per_mille < percent_of(PER_MILLE, MOST_PERCENT) &&
                      (is_reserved_by_vectors(holder) || !may_fill_in_step(timeline, holder));
    return is_partial ? max_u64(used_bytes_of(holder), 1) : 0;
}
