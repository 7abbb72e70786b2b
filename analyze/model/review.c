#include "review.h"

#include "approach.h"
#include "keep.h"
#include "share.h"
#include "tally.h"

enum { DEFAULT_MOMENTS = 200, RISING_MOMENTS = 50, ROWS_FOR_MOMENTS = 4 << 20 };

/* The moments at which a ledger is wanted. */
enum stop { STOP_PEAK, STOP_OVER, STOP_FINAL, STOP_COUNT };

struct reviewer {
    struct report *report;
    struct replay replay;
    struct mark marks[STOP_COUNT]; /* `records` is 0 for one that is not wanted */
    struct approach approaches[STOP_COUNT];
    struct table newest_blocks[STOP_COUNT]; /* of struct block_record, by share_key */
    uint64_t moment_us, moment_bytes, spike_from_us, spike_to_us;
    uint64_t tallied_rows;
};

bool review_kill_is_at_limit(const struct report *report)
{
    const struct kill *kill = report->ending.kill;
    return kill && terms_are_cgroup(&report->terms) && kill->record.limit_hit && !kill->record.kernel_limit_hit;
}

static void note_newest_blocks(const struct replay *replay, struct table *newest)
{
    TABLE_FOR_EACH (struct live_block, block, &replay->blocks) {
        const struct image *image = replay_image(replay, block->record.process);
        struct holder share = image ? share_of_site(replay->catalog, block->record.site, image->pid)
                                    : (struct holder){.is_sampled = true};
        struct block_record *known = share.is_sampled ? NULL : table_at(newest, share_key(&share));
        if (known && block->record.time_us >= known->time_us)
            *known = block->record;
    }
}

static void arrive(struct reviewer *reviewer, enum stop stop)
{
    struct ledger *ledger = &reviewer->approaches[stop].ledger;
    *ledger = tally(&reviewer->replay, true);
    ledger->time_us = reviewer->marks[stop].time_us;
    if (stop != STOP_PEAK)
        note_newest_blocks(&reviewer->replay, &reviewer->newest_blocks[stop]);
    if (stop == STOP_FINAL)
        TABLE_FOR_EACH (struct image, image, &reviewer->replay.images)
            reviewer->report->last_rss_bytes +=
                image->flags & PROCESS_OUTSIDER ? 0 : image->usage.anonymous_bytes + image->usage.shmem_bytes;
}

/* Each moment tallies every row, so a trace with very many rows gets fewer moments. */
static bool can_afford_moment(const struct reviewer *reviewer)
{
    const struct mark *end = &reviewer->report->facts.end;
    uint64_t budget_rows = ROWS_FOR_MOMENTS + end->records;
    return reviewer->tallied_rows <= budget_rows / 8 + scale(budget_rows, reviewer->replay.snapshots, end->snapshots);
}

/* Moments are spread evenly over time, and lie closer where use climbs to new heights. */
static bool is_moment(struct reviewer *reviewer)
{
    const struct report *report = reviewer->report;
    const struct point *point = &reviewer->replay.point;
    uint64_t spacing_us =
        report->facts.end.time_us / (report->question.moments ? report->question.moments : DEFAULT_MOMENTS) + 1;
    bool is_due = !report->timeline.moments.count || point->time_us / spacing_us != reviewer->moment_us / spacing_us;
    bool is_higher = point->used_bytes > reviewer->moment_bytes + report->course.peak.used_bytes / RISING_MOMENTS;
    if (!can_afford_moment(reviewer))
        is_due = is_higher = false;
    for (size_t stop = 0; stop < STOP_COUNT; stop++)
        is_due |= reviewer->marks[stop].snapshots == reviewer->replay.snapshots;
    if (is_due || is_higher) {
        reviewer->moment_us = point->time_us;
        reviewer->moment_bytes = max_u64(reviewer->moment_bytes, point->used_bytes);
    }
    return is_due || is_higher;
}

static bool is_on_approach(const struct reviewer *reviewer, size_t stop)
{
    uint64_t snapshots = reviewer->replay.snapshots, last = reviewer->marks[stop].snapshots;
    return reviewer->marks[stop].records && snapshots <= last && snapshots + APPROACH_SNAPSHOTS > last;
}

static void take_snapshot(struct reviewer *reviewer)
{
    bool is_wanted_moment = is_moment(reviewer), is_wanted = is_wanted_moment;
    for (size_t stop = 0; stop < STOP_COUNT; stop++)
        is_wanted |= is_on_approach(reviewer, stop);
    if (!is_wanted)
        return;
    struct ledger ledger = tally(&reviewer->replay, false);
    reviewer->tallied_rows += reviewer->replay.row_count + reviewer->replay.images.count;
    if (is_wanted_moment)
        timeline_add(&reviewer->report->timeline, &ledger);
    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        struct approach *approach = &reviewer->approaches[stop];
        if (!is_on_approach(reviewer, stop))
            continue;
        struct ledger *kept = &approach->history[approach->count++];
        *kept = (struct ledger){ledger.time_us, ledger.bytes, .unexplained_bytes = ledger.unexplained_bytes,
                                .drift_bytes = ledger.drift_bytes};
        FOR_EACH (share, &ledger.shares)
            vector_push(&kept->shares, *share);
    }
    ledger_free(&ledger);
}

static void measure_spike(struct reviewer *reviewer, const struct point *point)
{
    const struct point *peak = &reviewer->report->course.peak;
    if (point->used_bytes >= peak->used_bytes / 5 * 4)
        return;
    if (point->time_us < peak->time_us)
        reviewer->spike_from_us = point->time_us;
    else
        reviewer->spike_to_us = min_u64(reviewer->spike_to_us, point->time_us);
}

static void walk(struct reviewer *reviewer, struct reader *reader)
{
    reader_rewind(reader);
    uint64_t records = 0;
    for (const struct record *record; (record = reader_next(reader));) {
        if (replay_take(&reviewer->replay, record))
            measure_spike(reviewer, &reviewer->replay.meter.point);
        if (record->type == RECORD_SNAPSHOT)
            take_snapshot(reviewer);
        records++;
        for (enum stop stop = 0; stop < STOP_COUNT; stop++)
            if (UNLIKELY(reviewer->marks[stop].records == records))
                arrive(reviewer, stop);
    }
}

static const struct holder *find_by_key(const holder_list *list, uint64_t (*key_of)(const struct holder *),
                                        uint64_t key)
{
    FOR_EACH (holder, list)
        if (key_of(holder) == key)
            return holder;
    return NULL;
}

static struct crossing crossing_of(const struct reviewer *reviewer, enum stop stop, struct grower grower)
{
    const struct ledger *ledger = &reviewer->approaches[stop].ledger;
    const struct holder *share = grower.is_found ? find_by_key(&ledger->shares, share_key, grower.key) : NULL;
    if (!share)
        return (struct crossing){0};
    const struct block_record *block = table_find(&reviewer->newest_blocks[stop], grower.key);
    return (struct crossing){true,
                             !grower.is_measured,
                             false,
                             *find_by_key(&ledger->holders, holder_key, holder_key(share)),
                             *share,
                             ledger->time_us,
                             block ? block->size : 0,
                             0};
}

/* Cache is reclaimed before anything is killed. So if use was far from the limit a moment before the kill, with dirty
 * cache filling the difference, that cache could not be written out. */
static uint64_t stuck_dirty_bytes(const struct report *report)
{
    const struct reading_record *reading = &report->ending.kill->reading;
    uint64_t limit_bytes = report->terms.limit_bytes, headroom_bytes = excess(limit_bytes, reading->used_bytes);
    return headroom_bytes > limit_bytes / 10 && reading->dirty_bytes >= headroom_bytes / 5 * 4
               ? min_u64(reading->dirty_bytes, headroom_bytes)
               : 0;
}

static struct crossing explain_kill(struct reviewer *reviewer)
{
    struct report *report = reviewer->report;
    struct approach *approach = &reviewer->approaches[STOP_FINAL];
    if (!review_kill_is_at_limit(report)) {
        bool is_likely_cause =
            approach->ledger.bytes > report->terms.limit_bytes / 2 && !terms_are_unenforced(&report->terms);
        return crossing_of(reviewer, STOP_FINAL,
                           is_likely_cause ? approach_find_next(approach, 0) : (struct grower){0});
    }
    struct holder dirty = {KIND_DIRTY_CACHE, NULL, keep_text("file cache not yet written out"),
                           .resident_bytes = stuck_dirty_bytes(report)};
    if (dirty.resident_bytes)
        vector_push(&approach->ledger.shares, dirty);
    /* The kernel lets a charge pass the limit by a little. */
    uint64_t limit_bytes = report->terms.limit_bytes, peak_bytes = report->course.peak.used_bytes;
    struct grower grower =
        approach_extend(approach, peak_bytes <= limit_bytes + limit_bytes / 50 ? peak_bytes : limit_bytes);
    if (dirty.resident_bytes && (!grower.is_found || !grower.is_measured))
        grower = (struct grower){true, false, share_key(&dirty)};
    return crossing_of(reviewer, STOP_FINAL, grower);
}

static struct crossing explain_refusal(struct reviewer *reviewer)
{
    const struct process *process = reviewer->report->ending.refused;
    struct ledger *ledger = &reviewer->approaches[STOP_FINAL].ledger;
    const struct terms *terms = &reviewer->report->terms;
    if (terms_are_address_space(terms)) {
        ledger->bytes =
            terms->source == SOURCE_RLIMIT_AS ? process->refusal.address_bytes : process->refusal.data_bytes;
        ledger_settle(ledger);
    }
    struct holder call = share_of_site(reviewer->replay.catalog, process->refusal.site, process->pid);
    call.requested_bytes = process->refusal.size;
    call.blocks = 1;
    return (struct crossing){
        true, false, true, call, call, process->refusal.time_us, process->refusal.size, process->refusal.error};
}

/* A trace that just ends may have been killed with its job. It ends at the limit if the holder that was growing had
 * asked for all the headroom that was left, or if next to none was. */
static struct crossing explain_sudden_end(const struct reviewer *reviewer)
{
    const struct point *last = &reviewer->report->course.last;
    uint64_t headroom_bytes = excess(last->limit_bytes, last->used_bytes);
    struct crossing crossing =
        crossing_of(reviewer, STOP_FINAL, approach_find_next(&reviewer->approaches[STOP_FINAL], headroom_bytes));
    const struct approach *approach = &reviewer->approaches[STOP_FINAL];
    const struct block_record *block = table_find(&reviewer->newest_blocks[STOP_FINAL], share_key(&crossing.share));
    uint64_t lately_us = excess(reviewer->report->facts.end.time_us, SECOND_US);
    bool is_moving = (block && block->time_us >= lately_us) ||
                     last->used_bytes > course_used_at(&reviewer->report->course, lately_us) + MIB;
    uint64_t room_bytes = crossing.holder.room_bytes == UNBOUNDED_ROOM_BYTES ? 0 : crossing.holder.room_bytes;
    bool could_fill =
        is_moving && room_bytes + excess(holders_resident_bytes(&approach->ledger.shares), last->used_bytes) >=
                         headroom_bytes / 10 * 9;
    crossing.is_inferred = true;
    return could_fill || headroom_bytes <= last->limit_bytes / (is_moving ? 10 : 50) ? crossing : (struct crossing){0};
}

static struct crossing explain_excess(struct reviewer *reviewer)
{
    const struct point *over = &reviewer->report->course.first_over;
    struct approach *approach = &reviewer->approaches[STOP_OVER];
    bool is_measured = approach->ledger.bytes > over->limit_bytes;
    struct grower grower = is_measured ? approach_find_crossing(approach, approach->ledger.bytes - over->limit_bytes)
                                       : approach_extend(approach, over->used_bytes);
    struct crossing crossing = crossing_of(reviewer, STOP_OVER, grower);
    crossing.time_us = over->time_us;
    return crossing;
}

static struct mark final_mark(const struct report *report)
{
    if (report->ending.kill)
        return report->ending.kill->mark;
    return report->ending.refused ? report->ending.refused->refusal_mark : report->facts.end;
}

static void choose_crossing_and_focus(struct reviewer *reviewer)
{
    struct report *report = reviewer->report;
    const struct ending *ending = &report->ending;
    if (ending->kill) {
        report->crossing = explain_kill(reviewer);
        report->focus = FOCUS_KILL;
    } else if (ending->refused) {
        report->crossing = explain_refusal(reviewer);
        report->focus = FOCUS_REFUSAL;
    } else if (ending->is_running) {
        report->focus = FOCUS_END;
    } else if (ending->outcome == OUTCOME_UNKNOWN && report->terms.source != SOURCE_OPTION) {
        report->crossing = explain_sudden_end(reviewer);
        report->focus = report->crossing.is_found ? FOCUS_END : FOCUS_PEAK;
    }
    if (reviewer->marks[STOP_OVER].records && !(ending->refused && report->terms.source != SOURCE_OPTION))
        report->crossing = explain_excess(reviewer);
}

static void settle_ledgers(struct reviewer *reviewer)
{
    struct report *report = reviewer->report;
    const struct point *peak = &report->course.peak;
    struct ledger *final = &reviewer->approaches[STOP_FINAL].ledger;
    bool is_final_peak = report->focus != FOCUS_PEAK && final->bytes + final->bytes / 100 >= peak->used_bytes;
    if (!is_final_peak)
        approach_extend(&reviewer->approaches[STOP_PEAK], peak->used_bytes);
    report->peak = ledger_copy(is_final_peak ? final : &reviewer->approaches[STOP_PEAK].ledger);
    report->peak.unexplained_bytes += (int64_t)(peak->used_bytes - report->peak.bytes);
    report->peak.bytes = peak->used_bytes;
    report->peak.time_us = peak->time_us;
    report->ledger = ledger_copy(report->focus == FOCUS_PEAK || is_final_peak ? &report->peak : final);
}

void review(struct report *report, struct reader *reader, struct catalog *catalog)
{
    struct reviewer *reviewer = allocate_zeroed(1, sizeof *reviewer);
    reviewer->report = report;
    reviewer->replay = replay_new(catalog, &report->terms);
    reviewer->marks[STOP_PEAK] = report->course.peak_mark;
    reviewer->marks[STOP_FINAL] = final_mark(report);
    if (report->course.is_over_limit && terms_are_unenforced(&report->terms))
        reviewer->marks[STOP_OVER] = report->course.over_mark;
    for (size_t stop = 0; stop < STOP_COUNT; stop++)
        reviewer->newest_blocks[stop] = TABLE_OF(struct block_record);
    reviewer->spike_to_us = report->facts.end.time_us;

    walk(reviewer, reader);
    choose_crossing_and_focus(reviewer);
    settle_ledgers(reviewer);
    report->spike_us = excess(reviewer->spike_to_us, reviewer->spike_from_us);

    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        approach_forget(&reviewer->approaches[stop]);
        ledger_free(&reviewer->approaches[stop].ledger);
        table_free(&reviewer->newest_blocks[stop]);
    }
    replay_free(&reviewer->replay);
    free(reviewer);
}

struct ledger review_moment(struct reader *reader, struct catalog *catalog, const struct terms *terms, struct mark mark)
{
    struct replay replay = replay_new(catalog, terms);
    reader_rewind(reader);
    for (const struct record *record; reader_count(reader) < mark.records && (record = reader_next(reader));)
        replay_take(&replay, record);
    struct ledger ledger = tally(&replay, false);
    replay_free(&replay);
    return ledger;
}
