#include "explain/moments.h"

#include "explain/crossing.h"
#include "ledger/callers.h"
#include "ledger/from_site.h"
#include "ledger/from_snapshot.h"
#include "ledger/gatherers.h"
#include "run/stall.h"

enum { DEFAULT_MOMENTS = 200, RISING_MOMENTS = 50, ROWS_FOR_MOMENTS = 4 << 20 };
enum { SKIMMED_MOMENTS = 24 }; /* enough to see growth that lasts through a run */
enum { SPIKE_PERCENT = 80 };   /* a poll that saw this much of the peak would not mislead */

/* The moments at which a ledger is wanted. */
enum stop { STOP_PEAK, STOP_OVER, STOP_FINAL, STOP_LATER_KILLS, STOP_COUNT = STOP_LATER_KILLS + 6 };

struct walker {
    struct report *report;
    struct replay replay;
    struct mark marks[STOP_COUNT]; /* `records` is 0 for one that is not wanted */
    struct last_step last_steps[STOP_COUNT];
    uint64_t moment_us, moment_bytes, spike_from_us, spike_to_us;
    uint64_t summed_rows;
    uint64_t stalled_us; /* when a stall began that lasted until the kill; or 0 */
};

static void note_newest_blocks(const struct replay *replay, struct last_step *step, uint64_t until_us)
{
    TABLE_FOR_EACH (struct live_block, block, &replay->blocks) {
        const struct image *image = replay_image(replay, block->record.process);
        struct holder share = image ? share_of_site(replay->catalog, block->record.site, image->pid)
                                    : (struct holder){.is_sampled = true};
        if (share.is_sampled || block->record.time_us > until_us)
            continue;
        struct block_record *known = table_at(&step->newest_blocks, share_key(&share));
        if (block->record.time_us >= known->time_us)
            *known = block->record;
        struct latest_block *latest = table_at(&step->latest_by_pid, hash_pair(share.pid, 0) | 1);
        if (block->record.size >= MIB && block->record.time_us > latest->time_us)
            *latest = (struct latest_block){block->record.time_us, share_key(&share)};
    }
}

static void note_readings(const struct replay *replay, struct last_step *step)
{
    const struct reading_record *before = &replay->reading, *latest = &replay->meter.reading;
    if (!replay->is_of_cgroup || !replay->meter.is_of_cgroup)
        return;
    step->read_bytes = excess(latest->used_bytes, before->used_bytes);
    step->read_kernel_bytes = min_u64(excess(latest->kernel_bytes, before->kernel_bytes), step->read_bytes);
}

static void arrive(struct walker *walker, enum stop stop)
{
    struct ledger *ledger = &walker->last_steps[stop].ledger;
    bool is_kill = stop >= STOP_FINAL && walker->report->outcome.kill;
    uint64_t until_us = is_kill ? walker->marks[stop].time_us : UINT64_MAX;
    *ledger = ledger_with_changes(&walker->replay, until_us);
    ledger->time_us = walker->marks[stop].time_us;
    note_newest_blocks(&walker->replay, &walker->last_steps[stop], until_us);
    note_readings(&walker->replay, &walker->last_steps[stop]);
    walker->last_steps[stop].writers = writers_of(&walker->replay, SNAPSHOTS_OF_A_STEP);
    if (stop == STOP_FINAL) {
        walker->report->writers = writers_of(&walker->replay, UINT64_MAX);
        TABLE_FOR_EACH (struct image, image, &walker->replay.images)
            walker->report->last_rss_bytes +=
                image->flags & PROCESS_OUTSIDER ? 0 : image->usage.anonymous_bytes + image->usage.shmem_bytes;
    }
}

/* Each moment tallies every row, so a trace with very many rows gets fewer moments. */
static bool can_afford_moment(const struct walker *walker)
{
    const struct mark *end = &walker->report->facts.end;
    uint64_t budget_rows = ROWS_FOR_MOMENTS + end->records;
    return walker->summed_rows <= budget_rows / 8 + scale(budget_rows, walker->replay.snapshots, end->snapshots);
}

/* Moments are spread evenly over time, and lie closer where use climbs to new heights. */
static bool is_moment(struct walker *walker)
{
    const struct report *report = walker->report;
    const struct point *point = &walker->replay.point;
    bool skims = report->question.is_skimming && report->outcome.kind == OUTCOME_COMPLETED;
    size_t moments = skims ? SKIMMED_MOMENTS : report->question.moments ? report->question.moments : DEFAULT_MOMENTS;
    uint64_t spacing_us = report->facts.end.time_us / moments + 1;
    bool is_due = !report->timeline.moments.count || point->time_us / spacing_us != walker->moment_us / spacing_us;
    bool is_higher =
        !skims && point->used_bytes > walker->moment_bytes + report->usage.peak.used_bytes / RISING_MOMENTS;
    if (!can_afford_moment(walker))
        is_due = is_higher = false;
    for (size_t stop = 0; stop < STOP_LATER_KILLS; stop++)
        is_due |= walker->marks[stop].snapshots == walker->replay.snapshots;
    if (is_due || is_higher) {
        walker->moment_us = point->time_us;
        walker->moment_bytes = max_u64(walker->moment_bytes, point->used_bytes);
    }
    return is_due || is_higher;
}

/* Hardly anything grows in a stall, or while a full job waits for the kernel to reclaim. So all of either is read as a
 * single stretch, after the snapshots that led to it. */
static bool leads_up_to(const struct walker *walker, size_t stop, bool is_at_moment)
{
    uint64_t snapshots = walker->replay.snapshots, last = walker->marks[stop].snapshots;
    if (stop == STOP_FINAL && walker->stalled_us && snapshots < last)
        return is_at_moment && walker->replay.point.time_us <= walker->stalled_us;
    uint64_t full = walker->last_steps[stop].full.snapshots, until = full ? full : last;
    return walker->marks[stop].records &&
           (snapshots == last || (snapshots <= until && snapshots + LAST_STEP_SNAPSHOTS > until));
}

static void take_snapshot(struct walker *walker)
{
    bool is_wanted_moment = is_moment(walker), is_wanted = is_wanted_moment;
    for (size_t stop = 0; stop < STOP_COUNT; stop++)
        is_wanted |= leads_up_to(walker, stop, is_wanted_moment);
    if (!is_wanted)
        return;
    struct ledger ledger = ledger_from_snapshot(&walker->replay);
    walker->summed_rows += walker->replay.row_count + walker->replay.images.count;
    if (is_wanted_moment)
        timeline_add(&walker->report->timeline, &ledger);
    for (size_t stop = 0; stop < STOP_COUNT; stop++)
        if (leads_up_to(walker, stop, is_wanted_moment))
            last_step_remember(&walker->last_steps[stop], &ledger);
    ledger_free(&ledger);
}

static void measure_spike(struct walker *walker, const struct point *point)
{
    const struct point *peak = &walker->report->usage.peak;
    if (point->used_bytes >= percent_of(peak->used_bytes, SPIKE_PERCENT))
        return;
    if (point->time_us < peak->time_us)
        walker->spike_from_us = point->time_us;
    else
        walker->spike_to_us = min_u64(walker->spike_to_us, point->time_us);
}

static void walk(struct walker *walker, struct reader *reader)
{
    reader_rewind(reader);
    uint64_t records = 0;
    for (const struct record *record; (record = reader_next(reader));) {
        if (replay_take(&walker->replay, record))
            measure_spike(walker, &walker->replay.meter.point);
        if (record->type == RECORD_SNAPSHOT)
            take_snapshot(walker);
        records++;
        for (enum stop stop = 0; stop < STOP_COUNT; stop++)
            if (UNLIKELY(walker->marks[stop].records == records))
                arrive(walker, stop);
    }
}

static void mark_kill(struct walker *walker, size_t stop, const struct kill *kill)
{
    walker->marks[stop] = kill->mark;
    walker->last_steps[stop].full = kill->full;
}

static void mark_kills(struct walker *walker)
{
    const struct report *report = walker->report;
    mark_kill(walker, STOP_FINAL, report->outcome.kill);
    size_t stop = STOP_LATER_KILLS;
    FOR_EACH (kill, &report->facts.kills)
        if (report_kill_is_at_limit(report) && kill > report->outcome.kill && kill->record.limit_hit &&
            stop < STOP_COUNT)
            mark_kill(walker, stop++, kill);
}

static void choose_crossing_and_focus(struct walker *walker)
{
    struct report *report = walker->report;
    const struct outcome *outcome = &report->outcome;
    struct last_step *final = &walker->last_steps[STOP_FINAL];
    if (outcome->kill) {
        report->stop = crossing_at_kill(report, final);
        report->crossing = limit_is_unenforced(&report->limit) ? (struct crossing){0} : report->stop;
        report->focus = FOCUS_KILL;
        for (size_t stop = STOP_LATER_KILLS; stop < STOP_COUNT && walker->marks[stop].records; stop++)
            vector_push(&report->later_stops, crossing_at_later_kill(report, &walker->last_steps[stop]));
    } else if (outcome->refused) {
        report->crossing = report->stop = crossing_at_refusal(report, &final->ledger, walker->replay.catalog);
        report->focus = FOCUS_REFUSAL;
    } else if (outcome->is_running) {
        report->next = crossing_at_present(final);
        report->focus = FOCUS_END;
    } else if (outcome->kind == OUTCOME_UNKNOWN && !outcome->has_unseen_end && report->limit.source != LIMIT_OPTION) {
        report->crossing = crossing_at_sudden_end(report, final);
        report->focus = report->crossing.is_found ? FOCUS_END : FOCUS_PEAK;
    }
    if (walker->marks[STOP_OVER].records && !(outcome->refused && report->limit.source != LIMIT_OPTION))
        report->crossing = crossing_at_excess(report, &walker->last_steps[STOP_OVER]);
}

static void settle_ledgers(struct walker *walker)
{
    struct report *report = walker->report;
    const struct point *peak = &report->usage.peak;
    struct ledger *final = &walker->last_steps[STOP_FINAL].ledger;
    bool is_final_peak =
        report->focus != FOCUS_PEAK && percent_of(final->bytes, 100 + VISIBLE_PERCENT) >= peak->used_bytes;
    if (!is_final_peak)
        last_step_extend(&walker->last_steps[STOP_PEAK], peak->used_bytes);
    report->peak = ledger_copy(is_final_peak ? final : &walker->last_steps[STOP_PEAK].ledger);
    report->peak.unexplained_bytes += (int64_t)(peak->used_bytes - report->peak.bytes);
    report->peak.bytes = peak->used_bytes;
    report->peak.time_us = peak->time_us;
    report->ledger = ledger_copy(report->focus == FOCUS_PEAK || is_final_peak ? &report->peak : final);
}

static void read_once(struct report *report, struct reader *reader, struct catalog *catalog)
{
    struct walker *walker = allocate_zeroed(1, sizeof *walker);
    walker->report = report;
    walker->replay = replay_new(catalog, &report->limit);
    walker->replay.splits = &report->splits;
    walker->marks[STOP_PEAK] = report->usage.peak_mark;
    if (report->outcome.kill)
        mark_kills(walker);
    else
        walker->marks[STOP_FINAL] = report->outcome.refused ? report->outcome.refused->refusal_mark : report->facts.end;
    struct stall stall = stall_find(&report->facts, &report->limit, &report->usage);
    walker->stalled_us = stall.is_lasting && report->outcome.kill ? stall.from_us : 0;
    if (report->usage.is_over_limit && limit_is_unenforced(&report->limit))
        walker->marks[STOP_OVER] = report->usage.over_mark;
    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        walker->last_steps[stop].newest_blocks = TABLE_OF(struct block_record);
        walker->last_steps[stop].latest_by_pid = TABLE_OF(struct latest_block);
    }
    walker->spike_to_us = report->facts.end.time_us;

    walk(walker, reader);
    choose_crossing_and_focus(walker);
    settle_ledgers(walker);
    bool is_at_excess = report->crossing.is_found && walker->marks[STOP_OVER].records && !report->crossing.is_refusal;
    const struct ledger *last_seen = is_at_excess                  ? &walker->last_steps[STOP_OVER].ledger
                                     : report->focus == FOCUS_PEAK ? &report->peak
                                                                   : &walker->last_steps[STOP_FINAL].ledger;
    vector_append(&report->executing, &last_seen->threads);
    report->spike_us = excess(walker->spike_to_us, walker->spike_from_us);

    for (size_t stop = 0; stop < STOP_COUNT; stop++) {
        last_step_forget(&walker->last_steps[stop]);
        ledger_free(&walker->last_steps[stop].ledger);
        table_free(&walker->last_steps[stop].newest_blocks);
        table_free(&walker->last_steps[stop].latest_by_pid);
        vector_free(&walker->last_steps[stop].writers);
    }
    replay_free(&walker->replay);
    free(walker);
}

/* How rows are split or gathered is known only from the ledger at the end, and the timeline must have the same rows. */
void moments_read(struct report *report, struct reader *reader, struct catalog *catalog)
{
    struct report first = *report;
    read_once(&first, reader, catalog);
    report->splits = splits_find(&first.ledger.holders, first.ledger.bytes);
    if (gatherers_find(catalog, &first.ledger) || report->splits.count) {
        report_forget_moments(&first);
        read_once(report, reader, catalog);
    } else {
        first.splits = report->splits;
        first.peak.splits = first.ledger.splits = &report->splits;
        *report = first;
    }
}

struct ledger moment_read(const struct report *report, struct reader *reader, struct catalog *catalog, struct mark mark)
{
    struct replay replay = replay_new(catalog, &report->limit);
    replay.splits = &report->splits;
    reader_rewind(reader);
    for (const struct record *record; reader_count(reader) < mark.records && (record = reader_next(reader));)
        replay_take(&replay, record);
    struct ledger ledger = ledger_from_snapshot(&replay);
    replay_free(&replay);
    return ledger;
}
