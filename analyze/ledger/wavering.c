#include "ledger/wavering.h"

struct course {
    uint64_t requested_bytes, risen_bytes;
    size_t seen_plus_one; /* the last snapshot that had it */
    bool has_fallen;
};

static const struct course *follow(struct table *courses, const struct holder *share, size_t snapshot)
{
    struct course *course = table_at(courses, share_key(share));
    bool was_gone = course->seen_plus_one && course->seen_plus_one < snapshot;
    course->has_fallen |= was_gone || share->requested_bytes < course->requested_bytes;
    course->risen_bytes += snapshot ? excess(share->requested_bytes, course->requested_bytes) : 0;
    course->requested_bytes = share->requested_bytes;
    course->seen_plus_one = snapshot + 1;
    return course;
}

struct wavering wavering_find(const struct ledger *history, size_t count, const holder_list *shares)
{
    struct wavering wavering = {.wavers = allocate_zeroed(shares->count, sizeof(bool))};
    struct table courses = TABLE_OF(struct course);
    for (size_t i = 0; i < count; i++)
        FOR_EACH (share, &history[i].shares)
            if (share->is_sampled)
                follow(&courses, share, i);
    FOR_EACH (share, shares) {
        if (!share->is_sampled)
            continue;
        const struct course *course = follow(&courses, share, count);
        wavering.wavers[share - shares->items] = course->has_fallen;
        wavering.has_leak |= !course->has_fallen && course->risen_bytes >= SAMPLING_NOISE_BYTES / 2;
    }
    table_free(&courses);
    return wavering;
}

uint64_t wavering_most_bytes(struct wavering *wavering, uint64_t left_bytes, bool shows_leak)
{
    if (!wavering->has_leak)
        return left_bytes + NOISE_BYTES;
    uint64_t earlier_bytes = shows_leak ? 0 : wavering->doubted_bytes;
    wavering->doubted_bytes = min_u64(earlier_bytes + left_bytes, SAMPLING_NOISE_BYTES);
    return excess(earlier_bytes + left_bytes, SAMPLING_NOISE_BYTES);
}
