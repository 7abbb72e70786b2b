#include "explain/crossing.h"

#include "base/intern.h"
#include "ledger/from_site.h"

static struct crossing crossing_of(const struct last_step *step, struct grower grower)
{
    const struct ledger *ledger = &step->ledger;
    const struct holder *share = grower.is_found ? holders_find(&ledger->shares, share_key, grower.key) : NULL;
    if (!share)
        return (struct crossing){0};
    struct holder next = ledger_next_of(ledger, share);
    const struct holder *holder = holders_find(&ledger->holders, holder_key, holder_key(&next));
    const struct block_record *block = table_find(&step->newest_blocks, grower.key);
    const struct stack *writer = writer_of(&step->writers, share, 0);
    const struct holder *rival = grower.rival_key ? holders_find(&ledger->shares, share_key, grower.rival_key) : NULL;
    uint64_t open_bytes = grower.certainty == CERTAINTY_GUESS ? 0 : holder ? holder->room_bytes : next.room_bytes;
    if (grower.is_run) /* its earlier blocks are as full as they will be */
        open_bytes = min_u64(open_bytes, (block ? block->size : share->requested_bytes / share->blocks) *
                                             (holder ? max_u64(holder->processes, 1) : 1));
    return (struct crossing){.is_found = true,
                             .is_inferred = grower.certainty != CERTAINTY_MEASURED,
                             .is_guess = grower.certainty == CERTAINTY_GUESS,
                             .rival = rival ? holder_label(rival) : NULL,
                             .open_bytes = open_bytes,
                             .holder = holder ? *holder : next,
                             .share = *share,
                             .time_us = ledger->time_us,
                             .block_bytes = block ? block->size : 0,
                             .is_resized = block && block->is_resized,
                             .written_by = writer};
}

/* Cache is reclaimed before anything is killed. So if use was far from the limit a moment before the kill, with dirty
 * cache filling the difference, that cache could not be written out. */
static uint64_t stuck_dirty_bytes(const struct report *report)
{
    const struct reading_record *reading = &report->outcome.kill->reading;
    uint64_t limit_bytes = report->limit.bytes, headroom_bytes = excess(limit_bytes, reading->used_bytes);
    return headroom_bytes > limit_bytes / 10 && reading->dirty_bytes >= headroom_bytes / 5 * 4
               ? min_u64(reading->dirty_bytes, headroom_bytes)
               : 0;
}

struct crossing crossing_at_kill(const struct report *report, struct last_step *step)
{
    if (!report_kill_is_at_limit(report)) {
        bool is_likely_cause = step->ledger.bytes > report->limit.bytes / 2 &&
                               (!limit_is_unenforced(&report->limit) || report->outcome.kill->record.limit_hit);
        return crossing_of(step, is_likely_cause ? last_step_find_next(step, 0) : (struct grower){0});
    }
    struct holder dirty = {KIND_DIRTY_CACHE, NULL, intern_text("file cache not yet written out"),
                           .resident_bytes = stuck_dirty_bytes(report)};
    if (dirty.resident_bytes)
        vector_push(&step->ledger.shares, dirty);
    /* The kernel lets a charge pass the limit by a little. */
    uint64_t limit_bytes = report->limit.bytes, peak_bytes = report->usage.peak.used_bytes;
    struct grower grower =
        last_step_extend(step, peak_bytes <= limit_bytes + limit_bytes / 50 ? peak_bytes : limit_bytes);
    if (dirty.resident_bytes && grower.certainty != CERTAINTY_MEASURED)
        grower = (struct grower){.is_found = true, .certainty = CERTAINTY_INFERRED, .key = share_key(&dirty)};
    return crossing_of(step, grower);
}

struct crossing crossing_at_later_kill(const struct report *report, struct last_step *step)
{
    return crossing_of(step, last_step_extend(step, report->limit.bytes));
}

struct crossing crossing_at_refusal(const struct report *report, struct ledger *ledger, struct catalog *catalog)
{
    const struct process *process = report->outcome.refused;
    const struct limit *limit = &report->limit;
    if (limit_is_address_space(limit)) {
        ledger->bytes = limit->source == LIMIT_RLIMIT_AS ? process->refusal.address_bytes : process->refusal.data_bytes;
        ledger_settle(ledger);
    }
    struct holder call = share_of_site(catalog, process->refusal.site, process->pid);
    call.requested_bytes = process->refusal.size;
    call.blocks = 1;
    struct holder mapper = {0};
    if (limit->source == LIMIT_RLIMIT_AS && process->refusal.mapper_site &&
        catalog_site(catalog, process->refusal.mapper_site)) {
        mapper = share_of_site(catalog, process->refusal.mapper_site, process->pid);
        mapper.requested_bytes = process->refusal.mapper_bytes;
    }
    return (struct crossing){.is_found = true,
                             .is_refusal = true,
                             .holder = ledger_next_of(ledger, &call),
                             .share = call,
                             .time_us = process->refusal.time_us,
                             .block_bytes = process->refusal.size,
                             .error = process->refusal.error,
                             .mapper = mapper};
}

/* The trace ends at the limit if the holder that was growing had asked for all the headroom that was left, or if next
 * to none was. Its last second may be missing, and a job that goes round a cycle can have been anywhere in that. */
struct crossing crossing_at_sudden_end(const struct report *report, const struct last_step *step)
{
    const struct point *last = &report->usage.last;
    uint64_t headroom_bytes = excess(last->limit_bytes, last->used_bytes);
    struct crossing crossing = crossing_of(step, last_step_find_next(step, headroom_bytes));
    const struct block_record *block = table_find(&step->newest_blocks, share_key(&crossing.share));
    uint64_t lately_us = excess(report->facts.end.time_us, SECOND_US);
    uint64_t least_bytes = usage_at(&report->usage, lately_us), most_bytes = last->used_bytes;
    bool is_moving = (block && block->time_us >= lately_us) || last->used_bytes > least_bytes + MIB;
    FOR_EACH (point, &report->usage.points) {
        if (point->time_us < lately_us)
            continue;
        if (point->used_bytes > least_bytes + MIB) {
            is_moving = true;
            most_bytes = max_u64(most_bytes, point->used_bytes);
        }
        least_bytes = min_u64(least_bytes, point->used_bytes);
    }
    uint64_t room_bytes =
        crossing.is_guess || crossing.holder.room_bytes == UNBOUNDED_ROOM_BYTES ? 0 : crossing.holder.room_bytes;
    bool could_fill =
        is_moving &&
        room_bytes + excess(holders_resident_bytes(&step->ledger.shares), last->used_bytes) >= headroom_bytes / 10 * 9;
    crossing.is_inferred = true;
    bool was_near = excess(last->limit_bytes, most_bytes) <= last->limit_bytes / (is_moving ? 10 : 50);
    return could_fill || was_near ? crossing : (struct crossing){0};
}

struct crossing crossing_at_present(const struct last_step *step)
{
    return crossing_of(step, last_step_find_next(step, 0));
}

struct crossing crossing_at_excess(const struct report *report, struct last_step *step)
{
    const struct point *over = &report->usage.first_over;
    bool is_measured = step->ledger.bytes > over->limit_bytes;
    struct grower grower = is_measured ? last_step_find_crossing(step, step->ledger.bytes - over->limit_bytes)
                                       : last_step_extend(step, over->used_bytes);
    struct crossing crossing = crossing_of(step, grower);
    crossing.time_us = over->time_us;
    return crossing;
}
