#include "explain/explain.h"

#include "explain/advice.h"
#include "explain/heap_fit.h"
#include "explain/moments.h"
#include "explain/notes.h"
#include "explain/verdict.h"
#include "trace/remote_writer.h"

#define LONGEST_STALL_US (120 * SECOND_US)
#define BRIEF_RUN_US (3 * SECOND_US) /* a job that ends well before this is loading, not leaking */

/* A worker that outlived the kill for a good while and then ended well shows that the growth has an end. */
static bool has_known_end(const struct report *report, const struct steady_growth *growth)
{
    FOR_EACH (share, &report->ledger.shares) {
        const struct process *process =
            row_key(share) == row_key(&growth->row) && share->resident_bytes > growth->gained_bytes / 64
                ? report_process(report, share->pid)
                : NULL;
        if (process && process->has_status && !process_has_failed(process) &&
            process->end_us > growth->to_us + max_u64((growth->to_us - growth->from_us) / 10, SECOND_US))
            return true;
    }
    return false;
}

/* With next to no headroom a job stalls on page faults for its own code, and that is no end of its growth. Returns
 * when the stall that lasts until this time began. */
static uint64_t start_of_stall_us(const struct usage_series *usage, uint64_t until_us)
{
    uint64_t from_us = until_us;
    for (size_t i = usage->points.count; i--;) {
        const struct point *point = &usage->points.items[i];
        if (point->time_us >= until_us)
            continue;
        if (excess(point->limit_bytes, point->used_bytes) > min_u64(point->limit_bytes / 32, 64 * MIB))
            break;
        from_us = point->time_us;
    }
    return until_us - from_us <= LONGEST_STALL_US ? from_us : until_us;
}

static const struct holder *row_that_stopped(const struct report *report)
{
    if (report->stop.is_refusal)
        return &report->stop.holder;
    return report->stop.is_found ? holders_find(&report->ledger.rows, row_key, row_key(&report->stop.holder)) : NULL;
}

static void find_growth(struct report *report)
{
    const struct usage_series *usage = &report->usage;
    bool was_stopped = report->focus == FOCUS_KILL || report->focus == FOCUS_REFUSAL;
    uint64_t until_us = was_stopped ? report->ledger.time_us : report->facts.end.time_us;
    if (!was_stopped && usage->peak.time_us >= until_us / 8 * 7 && !report->outcome.is_running)
        until_us = usage->peak.time_us; /* the rest is the job freeing its memory */
    if (limit_is_cgroup(&report->limit) && report->outcome.kind != OUTCOME_COMPLETED)
        until_us = start_of_stall_us(usage, until_us);
    uint64_t held_bytes = limit_is_address_space(&report->limit) ? holders_resident_bytes(&report->ledger.shares)
                                                                 : usage->peak.used_bytes;
    struct steady_growth growth = growth_find(
        &(struct growth_search){&report->timeline, usage, until_us, held_bytes, was_stopped, row_that_stopped(report)});
    if (!growth.is_found || (was_stopped && has_known_end(report, &growth)))
        return;
    uint64_t span_us = growth.to_us - growth.from_us;
    bool is_far =
        scale(growth.bytes_per_second, 20 * span_us, SECOND_US) < excess(report->limit.bytes, usage->peak.used_bytes);
    uint64_t least_span_us = report->outcome.kind == OUTCOME_COMPLETED ? BRIEF_RUN_US * (is_far ? 20 : 1) : SECOND_US;
    if (was_stopped || (report->focus == FOCUS_END && report->crossing.is_found) || span_us >= least_span_us)
        report->growth = growth;
}

/* The victim's own peak was last read before the step that killed it. */
static void raise_process_peaks(struct report *report)
{
    FOR_EACH (process, &report->facts.processes) {
        uint64_t bytes = process->anonymous_bytes;
        if (process != report->outcome.victim)
            continue;
        FOR_EACH (share, &report->peak.shares)
            bytes +=
                share->pid == process->pid && share->kind != KIND_COPY_ON_WRITE && share->kind != KIND_SHARED_MEMORY
                    ? share->inferred_bytes
                    : 0;
        process->peak_bytes = max_u64(process->peak_bytes, bytes);
    }
}

static void keep_one_process(struct ledger *ledger, uint64_t pid)
{
    size_t kept = 0;
    FOR_EACH (share, &ledger->shares)
        if (share->pid == pid)
            ledger->shares.items[kept++] = *share;
    ledger->shares.count = kept;
    ledger->bytes = holders_resident_bytes(&ledger->shares);
    ledger_settle(ledger);
}

/* These change only which holders are shown. The verdict stays that of the whole job. */
static void answer_question(struct report *report, struct reader *reader, struct catalog *catalog)
{
    const struct question *question = &report->question;
    bool is_at_focus =
        question->time_us >= report->ledger.time_us && report->usage.asked_mark.time_us <= report->ledger.time_us;
    report->shows_other_time = question->has_time && !is_at_focus;
    report->shown = report->shows_other_time ? moment_read(reader, catalog, &report->limit, report->usage.asked_mark)
                                             : ledger_copy(&report->ledger);
    if (question->pid)
        keep_one_process(&report->shown, question->pid);
}

struct report *report_read(const char *path, const struct question *question, const char **error)
{
    struct reader *reader = reader_open(path, error);
    if (!reader)
        return NULL;
    struct catalog catalog = catalog_new(reader_owner(reader));
    struct report *report = allocate_zeroed(1, sizeof *report);
    report->question = *question;
    if (facts_read(reader, path, &report->facts, &catalog, error)) {
        report->facts.is_growing |= trace_grows_elsewhere(&report->facts);
        report->outcome = outcome_find(&report->facts);
        report->limit = limit_choose(&report->facts, &report->outcome, question->limit_bytes);
        struct usage_plan plan = {&report->limit, report->facts.end.time_us, question->time_us,
                                  report_kill_is_at_limit(report) ? report->outcome.kill : NULL};
        report->usage = usage_series_read(reader, &plan);
        moments_read(report, reader, &catalog);
        raise_process_peaks(report);
        find_growth(report);
        report->advice = advice_derive(report);
        notes_collect(report, &catalog);
        report->is_set_too_high = oversized_heap_find(report).process;
        report->failure = failure_find(report);
        report->verdict = verdict_find(report);
        answer_question(report, reader, &catalog);
    } else {
        report_free(report);
        report = NULL;
    }
    catalog_free(&catalog);
    reader_close(reader);
    return report;
}
