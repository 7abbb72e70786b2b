#include "report.h"

#include <inttypes.h>

#include "advice.h"
#include "code/symbols.h"
#include "findings/findings.h"
#include "keep.h"
#include "notes.h"
#include "review.h"
#include "trace/elsewhere.h"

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
static uint64_t start_of_stall_us(const struct course *course, uint64_t until_us)
{
    uint64_t from_us = until_us;
    for (size_t i = course->series.count; i--;) {
        const struct point *point = &course->series.items[i];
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
    const struct course *course = &report->course;
    bool was_stopped = report->focus == FOCUS_KILL || report->focus == FOCUS_REFUSAL;
    uint64_t until_us = was_stopped ? report->ledger.time_us : report->facts.end.time_us;
    if (!was_stopped && course->peak.time_us >= until_us / 8 * 7 && !report->ending.is_running)
        until_us = course->peak.time_us; /* the rest is the job freeing its memory */
    if (terms_are_cgroup(&report->terms) && report->ending.outcome != OUTCOME_COMPLETED)
        until_us = start_of_stall_us(course, until_us);
    uint64_t held_bytes = terms_are_address_space(&report->terms) ? holders_resident_bytes(&report->ledger.shares)
                                                                  : course->peak.used_bytes;
    struct steady_growth growth = growth_find(&(struct growth_search){&report->timeline, course, until_us, held_bytes,
                                                                      was_stopped, row_that_stopped(report)});
    if (!growth.is_found || (was_stopped && has_known_end(report, &growth)))
        return;
    uint64_t span_us = growth.to_us - growth.from_us;
    bool is_far = scale(growth.bytes_per_second, 20 * span_us, SECOND_US) <
                  excess(report->terms.limit_bytes, course->peak.used_bytes);
    uint64_t least_span_us = report->ending.outcome == OUTCOME_COMPLETED ? BRIEF_RUN_US * (is_far ? 20 : 1) : SECOND_US;
    if (was_stopped || (report->focus == FOCUS_END && report->crossing.is_found) || span_us >= least_span_us)
        report->growth = growth;
}

/* The victim's own peak was last read before the step that killed it. */
static void raise_process_peaks(struct report *report)
{
    FOR_EACH (process, &report->facts.processes) {
        uint64_t bytes = process->anonymous_bytes;
        if (process != report->ending.victim)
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
        question->time_us >= report->ledger.time_us && report->course.asked_mark.time_us <= report->ledger.time_us;
    if (question->has_time && !is_at_focus) {
        ledger_free(&report->ledger);
        report->ledger = review_moment(reader, catalog, &report->terms, report->course.asked_mark);
        report->focus = FOCUS_TIME;
    }
    if (question->pid)
        keep_one_process(&report->ledger, question->pid);
}

struct report *report_read(const char *path, const struct question *question, const char **error)
{
    struct reader *reader = reader_open(path, error);
    if (!reader)
        return NULL;
    struct catalog catalog = catalog_new(reader_owner(reader));
    struct report *report = allocate_zeroed(1, sizeof *report);
    report->question = *question;
    if (survey(reader, path, &report->facts, &catalog, error)) {
        report->facts.is_growing |= trace_grows_elsewhere(&report->facts);
        report->ending = ending_find(&report->facts);
        report->terms = terms_choose(&report->facts, &report->ending, question->limit_bytes);
        struct course_plan plan = {&report->terms, report->facts.end.time_us, question->time_us,
                                   report_kill_is_at_limit(report) ? report->ending.kill : NULL};
        report->course = course_follow(reader, &plan);
        review(report, reader, &catalog);
        raise_process_peaks(report);
        find_growth(report);
        report->advice = advice_derive(report);
        notes_collect(report, &catalog);
        findings_collect(report);
        answer_question(report, reader, &catalog);
    } else {
        report_free(report);
        report = NULL;
    }
    catalog_free(&catalog);
    reader_close(reader);
    return report;
}

void report_free(struct report *report)
{
    facts_free(&report->facts);
    vector_free(&report->course.series);
    ledger_free(&report->peak);
    ledger_free(&report->ledger);
    vector_free(&report->later_stops);
    timeline_free(&report->timeline);
    vector_free(&report->findings);
    vector_free(&report->notes);
    free(report);
}

void reports_release(void)
{
    stacks_release();
    symbols_release();
    keep_release();
}

const char *report_host(const struct report *report)
{
    return *report->facts.job.node ? report->facts.job.node : report->facts.header.host;
}

bool report_kill_is_at_limit(const struct report *report)
{
    const struct kill *kill = report->ending.kill;
    return kill && terms_are_cgroup(&report->terms) && kill->record.limit_hit && !kill->record.kernel_limit_hit;
}

uint64_t report_focus_us(const struct report *report)
{
    if (report->focus == FOCUS_KILL)
        return report->ending.kill->mark.time_us;
    if (report->focus == FOCUS_REFUSAL)
        return report->ending.refused->refusal.time_us;
    return report->focus == FOCUS_END ? report->course.last.time_us : report->ledger.time_us;
}

bool report_has_hit_limit(const struct report *report)
{
    return report->ending.kill || report->ending.refused || report->crossing.is_found || report->course.is_over_limit;
}

uint64_t report_present_rate(const struct report *report)
{
    enum { TREND_PARTS = 5 };
    if (!report->ending.is_running)
        return 0;
    if (report->growth.is_found)
        return report->growth.bytes_per_second;
    const struct point *now = &report->course.last;
    uint64_t span_us = now->time_us / TREND_PARTS;
    uint64_t gained_bytes = excess(now->used_bytes, course_used_at(&report->course, now->time_us - span_us));
    return gained_bytes > now->used_bytes / 100 + MIB ? scale(gained_bytes, SECOND_US, span_us) : 0;
}

const struct process *report_process(const struct report *report, uint64_t pid)
{
    const struct process *found = NULL;
    FOR_EACH (process, &report->facts.processes)
        found = process->pid == pid ? process : found;
    return found;
}
