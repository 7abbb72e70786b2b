#include "explain/growth.h"

#include "base/intern.h"

enum {
    PARTS = 4,
    LEAST_RISES = 6,
    LEAST_DOUBLINGS = 3,
    LEAST_NEW_BLOCKS = 12,
    MOST_MOMENTS = 1024,
};

/* One row over the moments, in each of the processes that hold it: workers that start add nothing to that. */
struct track {
    const struct moment *moments;
    struct timeline_entry entries[MOST_MOMENTS];
    uint64_t asked_bytes[MOST_MOMENTS];
    size_t first, last;
};

static void follow(struct track *track, size_t row)
{
    for (size_t i = 0; i <= track->last; i++) {
        struct timeline_entry entry = track->entries[i] = moment_entry(&track->moments[i], row);
        /* Mapped files ask for nothing, so there the pages that were written stand in. */
        track->asked_bytes[i] =
            (entry.requested_bytes ? entry.requested_bytes : entry.resident_bytes) / max_u64(entry.processes, 1);
    }
    track->first = track->last;
    while (track->first && track->asked_bytes[track->first] > track->asked_bytes[track->last] / 16)
        track->first--;
    while (track->first < track->last && !track->asked_bytes[track->first])
        track->first++;
}

/* The least that was asked for from that time on. A leak raises this floor, and a cycle does not. */
static uint64_t floor_from(const struct track *track, uint64_t time_us)
{
    uint64_t bytes = UINT64_MAX;
    size_t i = track->last;
    for (; i > track->first && track->moments[i].time_us > time_us; i--)
        bytes = min_u64(bytes, track->asked_bytes[i]);
    return min_u64(bytes, track->asked_bytes[i]);
}

/* The most that was asked for until that time. */
static uint64_t ceiling_until(const struct track *track, uint64_t time_us)
{
    uint64_t bytes = 0;
    for (size_t i = track->first; i <= track->last && track->moments[i].time_us <= time_us; i++)
        bytes = max_u64(bytes, track->asked_bytes[i]);
    return bytes;
}

static uint64_t end_of_part_us(const struct track *track, uint64_t part)
{
    uint64_t from_us = track->moments[track->first].time_us;
    return from_us + scale(track->moments[track->last].time_us - from_us, part, PARTS);
}

static bool rises_throughout(const struct track *track, uint64_t (*level_at)(const struct track *, uint64_t))
{
    uint64_t levels[PARTS + 1];
    for (uint64_t part = 0; part <= PARTS; part++)
        levels[part] = level_at(track, end_of_part_us(track, part));
    uint64_t later_bytes = levels[PARTS] - levels[1];
    if (later_bytes < (levels[PARTS] - levels[0]) / 8) /* a load at the start, and then a trickle or noise */
        return false;
    unsigned rising_parts = 0;
    for (size_t part = 1; part <= PARTS; part++)
        rising_parts += levels[part] - levels[part - 1] > later_bytes / 32;
    return rising_parts >= PARTS - 1 && levels[PARTS] - levels[PARTS - 1] > later_bytes / 10;
}

/* An array that is copied into a larger one is seen now once and now twice, which makes its floor uneven. */
static bool is_copied_ever_larger(const struct track *track)
{
    uint64_t late_us = end_of_part_us(track, PARTS - 1);
    return rises_throughout(track, ceiling_until) && floor_from(track, late_us) >= ceiling_until(track, late_us) / 3;
}

/* The most that was in RAM until that time. */
static uint64_t most_resident_until(const struct track *track, uint64_t time_us)
{
    uint64_t bytes = 0;
    for (size_t i = track->first; i <= track->last && track->moments[i].time_us <= time_us; i++)
        bytes = max_u64(bytes, track->entries[i].resident_bytes / max_u64(track->entries[i].processes, 1));
    return bytes;
}

static size_t count_rises(const struct track *track)
{
    size_t rises = 0;
    for (size_t i = track->first + 1, highest = track->first; i <= track->last; i++) {
        if (track->asked_bytes[i] > track->asked_bytes[highest]) {
            highest = i;
            rises++;
        }
    }
    return rises;
}

static uint64_t span_of(const struct track *track)
{
    return track->moments[track->last].time_us - track->moments[track->first].time_us;
}

static bool is_steady(const struct track *track)
{
    const struct timeline_entry *first = &track->entries[track->first], *last = &track->entries[track->last];
    size_t rises = count_rises(track);
    uint64_t new_blocks = excess(last->blocks, first->blocks), processes = max_u64(last->processes, 1),
             new_threads = excess(track->moments[track->last].threads, track->moments[track->first].threads);
    bool is_regrown = last->requested_bytes && last->blocks <= max_u64(rises / 3, 2) * processes;
    bool is_run = new_blocks >= LEAST_NEW_BLOCKS * processes && new_threads < new_blocks / 3;
    if (rises >= LEAST_RISES && (is_regrown || is_run) && rises_throughout(track, floor_from))
        return true;
    if (rises >= LEAST_RISES && is_regrown && is_copied_ever_larger(track))
        return true;
    /* A buffer that doubles asks seldom, and fills all the time. A brief one is most likely being loaded. */
    bool is_doubling = is_regrown && rises >= LEAST_DOUBLINGS && span_of(track) >= SECOND_US &&
                       track->asked_bytes[track->last] >> LEAST_DOUBLINGS >= track->asked_bytes[track->first];
    return is_doubling && rises_throughout(track, most_resident_until);
}

/* Snapshots are mostly taken at peaks, so it takes the readings to show that a row was freed in between. */
static bool is_kept(const struct track *track, const struct usage_series *usage)
{
    uint64_t from_us = end_of_part_us(track, PARTS - 1), bytes = most_resident_until(track, from_us);
    FOR_EACH (point, &usage->points)
        if (point->time_us > from_us && point->time_us < end_of_part_us(track, PARTS) && point->used_bytes < bytes / 3)
            return false;
    return true;
}

/* When the row first had so much in RAM, or UINT64_MAX. */
static uint64_t first_held_us(const struct timeline *timeline, const struct holder *row, uint64_t bytes)
{
    const uint32_t *index_plus_one = table_find(&timeline->indexes, row_key(row));
    FOR_EACH (moment, &timeline->moments)
        if (index_plus_one && moment_entry(moment, *index_plus_one - 1).resident_bytes > bytes)
            return moment->time_us;
    return UINT64_MAX;
}

/* A large crossing that the job had not made before began a new phase. What did not grow in that phase has ended. */
static bool had_ended(const struct track *track, const struct holder *row, const struct growth_search *search)
{
    const struct holder *crossing = search->crossing;
    if (!crossing || row_key(crossing) == row_key(row) ||
        max_u64(crossing->resident_bytes, crossing->requested_bytes) < search->held_bytes / 8)
        return false;
    uint64_t phase_us = first_held_us(search->timeline, crossing, crossing->resident_bytes / 16);
    uint64_t last_bytes = track->asked_bytes[track->last];
    return excess(last_bytes, ceiling_until(track, phase_us)) < last_bytes / 16;
}

static uint64_t least_gain(const struct growth_search *search, const struct track *track)
{
    /* Growth all through a run that memory stopped is what used up the headroom, whoever holds the rest. */
    bool is_lasting = search->was_stopped && span_of(track) >= max_u64(search->until_us / 4 * 3, 2 * SECOND_US);
    uint64_t bytes = max_u64(search->held_bytes / (is_lasting ? 10 : 4), 16 * MIB);
    /* Workers that each load their input grow too, and there the cure is to run fewer. */
    return track->entries[track->last].processes > 1 ? 2 * bytes : bytes;
}

struct steady_growth growth_find(const struct growth_search *search)
{
    const struct timeline *timeline = search->timeline;
    struct steady_growth growth = {0};
    size_t count = 0;
    while (count < timeline->moments.count && count < MOST_MOMENTS &&
           timeline->moments.items[count].time_us <= search->until_us)
        count++;
    if (count <= LEAST_RISES)
        return growth;
    struct track *track = allocate_zeroed(1, sizeof *track);
    track->moments = timeline->moments.items;
    track->last = count - 1;
    uint64_t trifle_bytes = max_u64(search->held_bytes / 32, 2 * MIB), most_bytes = 0, enough_bytes = 0;
    FOR_EACH (entry, &track->moments[track->last].entries) {
        if (entry->resident_bytes < trifle_bytes)
            break;
        const struct holder *row = &timeline->rows.items[entry->row];
        follow(track, entry->row);
        uint64_t gained_bytes = excess(entry->resident_bytes, track->entries[track->first].resident_bytes);
        /* A runtime's heap grows in steps up to a size that was set beforehand, with garbage as well as with data. */
        bool is_runtime = row->kind == KIND_MMAP && row->subject == SUBJECT_POOL;
        if (is_runtime || gained_bytes < trifle_bytes || !is_steady(track) || !is_kept(track, search->usage) ||
            had_ended(track, row, search))
            continue;
        growth.rows++;
        growth.gained_bytes += gained_bytes;
        growth.bytes_per_second += scale(gained_bytes, SECOND_US, span_of(track));
        growth.is_found |= gained_bytes >= least_gain(search, track);
        growth.other_row = gained_bytes > most_bytes ? growth.row : *row;
        if (gained_bytes > most_bytes) {
            most_bytes = gained_bytes;
            growth.row = *row;
            growth.from_us = track->moments[track->first].time_us;
            growth.to_us = track->moments[track->last].time_us;
            enough_bytes = scale(least_gain(search, track), entry->processes > 1 ? 3 : 4, 2);
        }
    }
    growth.is_found |= growth.rows && growth.gained_bytes >= enough_bytes;
    free(track);
    return growth.is_found ? growth : (struct steady_growth){0};
}

const char *growth_label(const struct steady_growth *growth)
{
    const char *label = holder_label(&growth->row);
    if (growth->rows == 2)
        return intern_format("%s with %s", label, holder_label(&growth->other_row));
    return growth->rows > 2 ? intern_format("%s with %zu other holders", label, growth->rows - 1) : label;
}
