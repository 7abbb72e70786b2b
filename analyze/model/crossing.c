#include "crossing.h"

#include "keep.h"
#include "share.h"

static struct crossing crossing_of(const struct approach *approach, struct grower grower)
{
    const struct ledger *ledger = &approach->ledger;
    const struct holder *share = grower.is_found ? holders_find(&ledger->shares, share_key, grower.key) : NULL;
    if (!share)
        return (struct crossing){0};
    const struct block_record *block = table_find(&approach->newest_blocks, grower.key);
    return (struct crossing){true,
                             !grower.is_measured,
                             false,
                             *holders_find(&ledger->holders, holder_key, holder_key(share)),
                             *share,
                             ledger->time_us,
                             block ? block->size : 0,
                             0,
                             block && block->is_resized};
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

struct crossing crossing_at_kill(const struct report *report, struct approach *approach)
{
    if (!report_kill_is_at_limit(report)) {
        bool is_likely_cause = approach->ledger.bytes > report->terms.limit_bytes / 2 &&
                               (!terms_are_unenforced(&report->terms) || report->ending.kill->record.limit_hit);
        return crossing_of(approach, is_likely_cause ? approach_find_next(approach, 0) : (struct grower){0});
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
    return crossing_of(approach, grower);
}

struct crossing crossing_at_later_kill(const struct report *report, struct approach *approach)
{
    return crossing_of(approach, approach_extend(approach, report->terms.limit_bytes));
}

struct crossing crossing_at_refusal(const struct report *report, struct ledger *ledger, struct catalog *catalog)
{
    const struct process *process = report->ending.refused;
    const struct terms *terms = &report->terms;
    if (terms_are_address_space(terms)) {
        ledger->bytes =
            terms->source == SOURCE_RLIMIT_AS ? process->refusal.address_bytes : process->refusal.data_bytes;
        ledger_settle(ledger);
    }
    struct holder call = share_of_site(catalog, process->refusal.site, process->pid);
    call.requested_bytes = process->refusal.size;
    call.blocks = 1;
    return (struct crossing){
        true, false, true, call, call, process->refusal.time_us, process->refusal.size, process->refusal.error, false};
}

/* The trace ends at the limit if the holder that was growing had
 * asked for all the headroom that was left, or if next to none was. */
struct crossing crossing_at_sudden_end(const struct report *report, const struct approach *approach)
{
    const struct point *last = &report->course.last;
    uint64_t headroom_bytes = excess(last->limit_bytes, last->used_bytes);
    struct crossing crossing = crossing_of(approach, approach_find_next(approach, headroom_bytes));
    const struct block_record *block = table_find(&approach->newest_blocks, share_key(&crossing.share));
    uint64_t lately_us = excess(report->facts.end.time_us, SECOND_US);
    bool is_moving =
        (block && block->time_us >= lately_us) || last->used_bytes > course_used_at(&report->course, lately_us) + MIB;
    uint64_t room_bytes = crossing.holder.room_bytes == UNBOUNDED_ROOM_BYTES ? 0 : crossing.holder.room_bytes;
    bool could_fill =
        is_moving && room_bytes + excess(holders_resident_bytes(&approach->ledger.shares), last->used_bytes) >=
                         headroom_bytes / 10 * 9;
    crossing.is_inferred = true;
    return could_fill || headroom_bytes <= last->limit_bytes / (is_moving ? 10 : 50) ? crossing : (struct crossing){0};
}

struct crossing crossing_at_excess(const struct report *report, struct approach *approach)
{
    const struct point *over = &report->course.first_over;
    bool is_measured = approach->ledger.bytes > over->limit_bytes;
    struct grower grower = is_measured ? approach_find_crossing(approach, approach->ledger.bytes - over->limit_bytes)
                                       : approach_extend(approach, over->used_bytes);
    struct crossing crossing = crossing_of(approach, grower);
    crossing.time_us = over->time_us;
    return crossing;
}
