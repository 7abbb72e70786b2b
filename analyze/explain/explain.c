#include "explain/explain.h"

#include "explain/advice.h"
#include "explain/attached.h"
#include "explain/heap_fit.h"
#include "explain/moments.h"
#include "explain/notes.h"
#include "explain/verdict.h"
#include "symbols/minor_sites.h"
#include "trace/remote_writer.h"

/* A job that ended by itself with room was not harmed by its growth. After this long, a longer run is worth a word. */
#define TELLING_RUN_US (60 * SECOND_US)

enum { CLEARING_UP_PERCENT = 12 }; /* of a run: after a peak this late, the job only freed its memory */

static struct growth find_growth(const struct report *report)
{
    const struct usage_series *usage = &report->usage;
    bool was_stopped = report->focus == FOCUS_KILL || report->focus == FOCUS_REFUSAL;
    uint64_t until_us = was_stopped ? report->ledger.time_us : report->facts.end.time_us;
    if (report->focus == FOCUS_PEAK && usage->peak.time_us >= percent_of(until_us, 100 - CLEARING_UP_PERCENT))
        until_us = usage->peak.time_us;
    if (limit_is_cgroup(&report->limit) && report->outcome.kind != OUTCOME_COMPLETED)
        until_us = report_stalled_at_us(report, until_us);
    uint64_t held_bytes = limit_is_address_space(&report->limit) ? holders_resident_bytes(&report->ledger.shares)
                                                                 : usage->peak.used_bytes;
    struct growth growth = growth_find(
        &(struct growth_search){&report->timeline, usage, &report->ledger, &report->facts, until_us, held_bytes,
                                was_stopped, was_stopped ? report_stopping_row(report) : NULL, &report->rounds});
    bool has_ended_by_itself = report->outcome.kind == OUTCOME_COMPLETED ||
                               (report->outcome.kind == OUTCOME_FAILED && !failed_for_memory(report));
    uint64_t least_span_us = has_ended_by_itself ? TELLING_RUN_US : SECOND_US;
    return report_is_pressed(report) || growth.to_us - growth.from_us >= least_span_us ? growth : (struct growth){0};
}

static struct rounds_seen find_rounds(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    const struct process *stopped = outcome->kill      ? outcome->victim
                                    : outcome->refused ? outcome->refused
                                                       : outcome->first_failure;
    uint64_t until_us = outcome->kill                        ? outcome->kill->mark.time_us
                        : outcome->refused                   ? outcome->refused->refusal.time_us
                        : outcome->kind == OUTCOME_COMPLETED ? report->peak.time_us
                        : stopped                            ? stopped->end_us
                                                             : report->facts.end.time_us;
    return rounds_find(&report->facts, &report->usage, stopped, until_us);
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
    report->shown = report->shows_other_time ? moment_read(report, reader, catalog, report->usage.asked_mark)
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
        report->cancellation = cancellation_find(&report->facts, &report->outcome);
        report->early_signal = early_signal_find(&report->facts, &report->outcome, report->cancellation);
        report->limit = limit_choose(&report->facts, &report->outcome, question->limit_bytes);
        struct usage_plan plan = {&report->limit, report->facts.end.time_us, question->time_us,
                                  report_kill_is_at_limit(report) ? report->outcome.kill : NULL};
        report->usage = usage_series_read(reader, &plan);
        minor_sites_merge(&catalog, reader);
        moments_read(report, reader, &catalog);
        raise_process_peaks(report);
        report->rounds = find_rounds(report);
        report->growth = find_growth(report);
        report->keepers = keepers_find(&report->facts, &report->growth);
        report->growth_written_by = writer_of(&report->writers, &report->growth.row, report->growth.from_us);
        notes_collect(report, &catalog);
        attached_add_notes(report);
        report->is_set_too_high = oversized_heap_find(report).process;
        report->failure = failure_find(report);
        report->verdict = verdict_find(report);
        report->advice = advice_derive(report);
        answer_question(report, reader, &catalog);
    } else {
        report_free(report);
        report = NULL;
    }
    catalog_free(&catalog);
    reader_close(reader);
    return report;
}
