#include "explain/report.h"

#include "base/intern.h"
#include "cures/table.h"
#include "run/stall.h"
#include "symbols/binaries.h"

#define STALL_HEADROOM_BYTES (64 * MIB)           /* more holds the code of any program */
#define LONGEST_SILENT_STALL_US (120 * SECOND_US) /* longer at the limit, with no sign of thrashing, is a plateau */

enum { STALL_PERCENT = 3 };    /* of the limit, or of the peak where the job was seen to thrash */
enum { PRESSED_PERCENT = 90 }; /* of the limit: the margin that the advice would have left is gone */

void report_forget_moments(struct report *report)
{
    ledger_free(&report->peak);
    ledger_free(&report->ledger);
    vector_free(&report->later_stops);
    vector_free(&report->executing);
    vector_free(&report->writers);
    timeline_free(&report->timeline);
}

void report_free(struct report *report)
{
    report_forget_moments(report);
    facts_free(&report->facts);
    vector_free(&report->usage.points);
    vector_free(&report->rounds.list);
    ledger_free(&report->shown);
    table_free(&report->splits);
    vector_free(&report->notes);
    vector_free(&report->small_notes);
    free(report);
}

void reports_release(void)
{
    cure_table_release();
    stacks_release();
    binaries_release();
    sources_release();
    intern_release();
}

const char *report_host(const struct report *report)
{
    return *report->facts.job.node ? report->facts.job.node : report->facts.header.host;
}

bool report_kill_is_at_limit(const struct report *report)
{
    const struct kill *kill = report->outcome.kill;
    return kill && limit_is_cgroup(&report->limit) && kill->record.limit_hit && !kill->record.kernel_limit_hit;
}

uint64_t report_shown_us(const struct report *report)
{
    if (report->shows_other_time)
        return report->shown.time_us;
    if (report->focus == FOCUS_KILL)
        return report->outcome.kill->mark.time_us;
    if (report->focus == FOCUS_REFUSAL)
        return report->outcome.refused->refusal.time_us;
    return report->focus == FOCUS_END ? report->usage.last.time_us : report->ledger.time_us;
}

bool report_has_hit_limit(const struct report *report)
{
    return report->outcome.kill || report->outcome.refused || report->crossing.is_found || report->usage.is_over_limit;
}

uint64_t report_stalled_at_us(const struct report *report, uint64_t until_us)
{
    const struct usage_series *usage = &report->usage;
    struct stall stall = stall_find(&report->facts, &report->limit, usage);
    /* Thrashing slows what caused it, so that it looks as if it had levelled off. */
    if (stall.is_lasting && usage_at(usage, stall.from_us) >= percent_of(usage_at(usage, until_us), MOST_PERCENT))
        return min_u64(stall.from_us, until_us);
    bool was_thrashing = stall.is_found;
    uint64_t from_us = until_us;
    for (size_t i = usage->points.count; i--;) {
        const struct point *point = &usage->points.items[i];
        uint64_t top_bytes = was_thrashing ? usage_at(usage, until_us) : point->limit_bytes;
        if (point->time_us >= until_us)
            continue;
        if (excess(top_bytes, point->used_bytes) > min_u64(percent_of(top_bytes, STALL_PERCENT), STALL_HEADROOM_BYTES))
            break;
        from_us = point->time_us;
    }
    return was_thrashing || until_us - from_us <= LONGEST_SILENT_STALL_US ? from_us : until_us;
}

bool report_leaks(const struct report *report)
{
    return report->growth.reading == GROWTH_ENDLESS;
}

const struct holder *report_stopping_row(const struct report *report)
{
    const struct crossing *stop = report->stop.is_found ? &report->stop : &report->crossing;
    if (stop->is_refusal)
        return &stop->holder;
    return stop->is_found ? holders_find(&report->ledger.rows, row_key, row_key(&stop->holder)) : NULL;
}

uint64_t report_present_rate(const struct report *report)
{
    if (!report->outcome.is_running)
        return 0;
    return report->growth.reading != GROWTH_NONE ? report->growth.bytes_per_second
                                                 : growth_present_rate(&report->usage);
}

const struct process *report_process(const struct report *report, uint64_t pid)
{
    const struct process *found = NULL;
    FOR_EACH (process, &report->facts.processes)
        found = process->pid == pid ? process : found;
    return found;
}

bool report_is_pressed(const struct report *report)
{
    return report_has_hit_limit(report) || report->early_signal.sent ||
           report->peak.bytes >= percent_of(report->limit.bytes, PRESSED_PERCENT);
}
