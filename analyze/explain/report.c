#include "explain/report.h"

#include "base/intern.h"
#include "symbols/binaries.h"

enum { PRESSED_PERCENT = 90 }; /* of the limit: the margin that the advice would have left is gone */

void report_free(struct report *report)
{
    facts_free(&report->facts);
    vector_free(&report->usage.points);
    ledger_free(&report->peak);
    ledger_free(&report->ledger);
    ledger_free(&report->shown);
    vector_free(&report->later_stops);
    timeline_free(&report->timeline);

    vector_free(&report->notes);
    free(report);
}

void reports_release(void)
{
    stacks_release();
    binaries_release();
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

uint64_t report_present_rate(const struct report *report)
{
    enum { TREND_PARTS = 5 };
    if (!report->outcome.is_running)
        return 0;
    if (report->growth.is_found)
        return report->growth.bytes_per_second;
    const struct point *now = &report->usage.last;
    uint64_t span_us = now->time_us / TREND_PARTS;
    uint64_t gained_bytes = excess(now->used_bytes, usage_at(&report->usage, now->time_us - span_us));
    return gained_bytes > now->used_bytes / 100 + MIB ? scale(gained_bytes, SECOND_US, span_us) : 0;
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
    return report_has_hit_limit(report) || report->peak.bytes >= percent_of(report->limit.bytes, PRESSED_PERCENT);
}
