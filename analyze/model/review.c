#include "review.h"

#include "crossing.h"
#include "share.h"
#include "tally.h"

enum { DEFAULT_MOMENTS = 200, RISING_MOMENTS = 50, ROWS_FOR_MOMENTS = 4 << 20 };

/* The moments at which a ledger is wanted. */
enum stop { STOP_PEAK, STOP_OVER, STOP_FINAL, STOP_LATER_KILLS, STOP_COUNT = STOP_LATER_KILLS + 6 };

struct reviewer {
    struct report *report;
    struct replay replay;
    struct mark marks[STOP_COUNT]; /* `records` is 0 for one that is not wanted */
    struct approach approaches[STOP_COUNT];
    uint64_t moment_us, moment_bytes, spike_from_us, spike_to_us;
    uint64_t tallied_rows;
};

static void note_newest_blocks(const struct replay *replay, struct approach *approach)
{
    TABLE_FOR_EACH (struct live_block, block, &replay->blocks) {
        const struct image *image = replay_image(replay, block->record.process);
        struct holder share = image ? share_of_site(replay->catalog, block->record.site, image->pid)
                                    : (struct holder){.is_sampled = true};
        if (share.is_sampled)
            continue;
        struct block_record *known = table_at(&approach->newest_blocks, share_key(&share));
        if (block->record.time_us >= known->time_us)
            *known = block->record;
        struct latest_block *latest = table_at(&approach->latest_by_pid, hash_pair(share.pid, 0) | 1);
        if (block->record.size >= MIB && block->record.time_us > latest->time_us)
            *latest = (struct latest_block){block->record.time_us, share_key(&share)};
    }
}

static void arrive(struct reviewer *reviewer, enum stop stop)
{
    struct ledger *ledger = &reviewer->approaches[stop].ledger;
    *ledger = tally(&reviewer->replay, true);
    ledger->time_us = reviewer->marks[stop].time_us;
    note_newest_blocks(&reviewer->replay, &reviewer->approaches[stop]);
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
    for (size_t stop = 0; stop < STOP_LATER_KILLS; stop++)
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

static struct mark final_mark(const struct report *report)
{
    if (report->ending.kill)
        return report->ending.kill->mark;
    return report->ending.refused ? report->ending.refused->refusal_mark : report->facts.end;
}

static void mark_later_kills(struct reviewer *reviewer)
{
    const struct report *report = reviewer->report;
    size_t stop = STOP_LATER_KILLS;
    FOR_EACH (kill, &report->facts.kills)
        if (report_kill_is_at_limit(report) && kill > report->ending.kill && kill->record.limit_hit &&
            stop < STOP_COUNT)
            reviewer->marks[stop++] = kill->mark;
}

static void choose_crossing_and_focus(struct reviewer *reviewer)
{
    struct report *report = reviewer->report;
    const struct ending *ending = &report->ending;
    struct approach *final = &reviewer->approaches[STOP_FINAL];
    if (ending->kill) {
        report->stop = crossing_at_kill(report, final);
        report->crossing = terms_are_unenforced(&report->terms) ? (struct crossing){0} : report->stop;
        report->focus = FOCUS_KILL;
        for (size_t stop = STOP_LATER_KILLS; stop < STOP_COUNT && reviewer->marks[stop].records; stop++)
            vector_push(&report->later_stops, crossing_at_later_kill(report, &reviewer->approaches[stop]));
    } else if (ending->refused) {
        report->crossing = report->stop = crossing_at_refusal(report, &final->ledger, reviewer->replay.catalog);
        report->focus = FOCUS_REFUSAL;
    } else if (ending->is_running) {
        report->focus = FOCUS_END;
    } else if (ending->outcome == OUTCOME_UNKNOWN && report->terms.source != SOURCE_OPTION) {
        report->crossing = crossing_at_sudden_end(report, final);
        report->focus = report->crossing.is_found ? FOCUS_END : FOCUS_PEAK;
    }
    if (reviewer->marks[STOP_OVER].records && !(ending->refused && report->terms.source != SOURCE_OPTION))
        report->crossing = crossing_at_excess(report, &reviewer->approaches[STOP_OVER]);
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
    mark_later_kills(reviewer);
    if (report->course.is_over_limit && terms_are_unenforced(&report->terms))
        reviewer->marks[STOP_OVER] = report->course.over_mark;
    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        reviewer->approaches[stop].newest_blocks = TABLE_OF(struct block_record);
        reviewer->approaches[stop].latest_by_pid = TABLE_OF(struct latest_block);
    }
    reviewer->spike_to_us = report->facts.end.time_us;

    walk(reviewer, reader);
    choose_crossing_and_focus(reviewer);
    settle_ledgers(reviewer);
    report->spike_us = excess(reviewer->spike_to_us, reviewer->spike_from_us);

    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        approach_forget(&reviewer->approaches[stop]);
        ledger_free(&reviewer->approaches[stop].ledger);
        table_free(&reviewer->approaches[stop].newest_blocks);
        table_free(&reviewer->approaches[stop].latest_by_pid);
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
