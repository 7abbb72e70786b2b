#include "site/job_row.h"

#include <limits.h>
#include <pwd.h>

#include "job/merge.h"
#include "job/sizing.h"
#include "trace/identity.h"

#define HOUR_US (3600 * SECOND_US)

enum { LONGEST_TEXT_BYTES = 1024 }; /* a job chooses its own name, and the summary keeps thousands */

/* Domains of one attempt, or of one of its nodes. */
struct span {
    const struct domain *const *first, *const *end;
};

static int by_attempt_and_node(const void *a, const void *b)
{
    const struct report *first = (*(const struct domain *const *)a)->report,
                        *second = (*(const struct domain *const *)b)->report;
    int order = compare_u64(first->facts.job.restart, second->facts.job.restart);
    return order ? order : strcmp(report_host(first), report_host(second));
}

static struct span next_span(struct span within, bool is_of_node)
{
    struct span span = {within.first, within.first};
    while (span.end < within.end &&
           (*span.end)->report->facts.job.restart == (*span.first)->report->facts.job.restart &&
           (!is_of_node || report_host((*span.end)->report) == report_host((*span.first)->report)))
        span.end++;
    return span;
}

/* A trace under the job's own limit sees all that the job holds on the node. Any other sees only its step. */
static bool sees_whole_node(const struct domain *domain, uint64_t request_bytes)
{
    return limit_is_cgroup(&domain->report->limit) && domain->report->limit.bytes >= request_bytes;
}

/* Steps that ran side by side may have peaked together. */
static uint64_t node_peak_bytes(struct span node, uint64_t request_bytes)
{
    uint64_t peak_bytes = 0;
    for (const struct domain *const *domain = node.first; domain < node.end; domain++) {
        uint64_t bytes = (*domain)->peak_bytes, start_us = (*domain)->start_unix_us;
        for (const struct domain *const *other = node.first;
             other < node.end && !sees_whole_node(*domain, request_bytes); other++)
            if (other != domain && (*other)->start_unix_us <= start_us && start_us < (*other)->end_unix_us &&
                !sees_whole_node(*other, request_bytes))
                bytes += (*other)->peak_bytes;
        peak_bytes = max_u64(peak_bytes, bytes);
    }
    return peak_bytes;
}

/* Every node is the job's from its first trace's start to its last trace's end. */
static void add_attempt(struct job_row *row, struct span attempt)
{
    uint64_t start_us = UINT64_MAX, end_us = 0, nodes = 0;
    for (const struct domain *const *domain = attempt.first; domain < attempt.end; domain++) {
        start_us = min_u64(start_us, (*domain)->start_unix_us);
        end_us = max_u64(end_us, (*domain)->end_unix_us);
        row->is_running |= (*domain)->report->outcome.is_running && !(*domain)->report->outcome.is_detached;
        row->traces += (*domain)->paths.count;
    }
    double gib_hours_per_byte = (double)excess(end_us, start_us) / (double)HOUR_US / (double)GIB;
    for (struct span rest = attempt, node; rest.first < rest.end; rest.first = node.end, nodes++) {
        node = next_span(rest, true);
        uint64_t request_bytes = 0;
        for (const struct domain *const *domain = node.first; domain < node.end; domain++)
            request_bytes = max_u64(request_bytes, (*domain)->request_bytes);
        uint64_t peak_bytes = node_peak_bytes(node, request_bytes);
        row->request_bytes = max_u64(row->request_bytes, request_bytes);
        row->peak_bytes = max_u64(row->peak_bytes, peak_bytes);
        row->requested_gib_hours += (double)request_bytes * gib_hours_per_byte;
        row->unused_gib_hours += (double)excess(request_bytes, peak_bytes) * gib_hours_per_byte;
    }
    row->start_unix_us = min_u64(row->start_unix_us, start_us);
    row->duration_us += excess(end_us, start_us);
    row->nodes = max_u64(row->nodes, nodes);
}

static void add_usage(struct job_row *row, const struct job *job)
{
    VECTOR(const struct domain *) sorted = {0};
    FOR_EACH (domain, &job->domains)
        vector_push(&sorted, domain);
    vector_sort(&sorted, by_attempt_and_node);
    for (struct span rest = {sorted.items, sorted.items + sorted.count}, attempt; rest.first < rest.end;
         rest.first = attempt.end) {
        attempt = next_span(rest, false);
        add_attempt(row, attempt);
    }
    row->has_usage = row->request_bytes && !row->is_running;
    FOR_EACH (domain, &job->domains) /* such a trace has only a part of the job's time */
        row->has_usage &= !domain->report->facts.notes[NOTE_ATTACHED];
    vector_free(&sorted);
}

/* A trace of the first release has no user. */
static const char *user_of(const struct facts *facts)
{
    const struct passwd *owner = *facts->header.user ? NULL : getpwuid(facts->owner);
    return *facts->header.user ? facts->header.user : owner ? owner->pw_name : intern_format("%u", facts->owner);
}

/* What the trace could not see is no cause, nor is a signal that came too late. */
static const struct finding *leading_finding(const struct domain *domain)
{
    FOR_EACH (finding, &domain->findings)
        if (finding->rank <= FINDING_RANK_CAUSE && finding->id != FINDING_UNTRACED &&
            (finding->id != FINDING_EARLY_SIGNAL || domain->report->verdict == VERDICT_STOPPED_EARLY))
            return finding;
    return NULL;
}

static const char *holder_of(const struct report *report)
{
    return report->crossing.is_found ? holder_label(&report->crossing.holder)
           : report->peak.rows.count ? holder_label(report->peak.rows.items)
                                     : NULL;
}

/* A batch script is never the job's program where one of its steps held more. */
static const char *program_of(const struct job *job)
{
    const struct domain *chosen = job->domains.items;
    FOR_EACH (domain, &job->domains)
        chosen = !report_has_suffered(chosen->report) && domain->peak_bytes > chosen->peak_bytes ? domain : chosen;
    return report_program(chosen->report);
}

struct job_row job_row_of(const struct job *job)
{
    const struct report *report = job->domains.items->report;
    const struct job_record *record = &report->facts.job;
    struct job_row row = {.outcome = report->outcome.kind,
                          .verdict = report->verdict,
                          .is_out_of_memory = report_has_suffered(report),
                          .start_unix_us = UINT64_MAX,
                          .attempts = report->attempts,
                          .advice = job->advice};
    row.advice.subject = row.advice.endless = NULL;
    add_usage(&row, job);
    const struct finding *finding = leading_finding(job->domains.items);
    const char *texts[ROW_TEXT_COUNT] = {
        [ROW_ID] = *record->job_id ? job_id_of(record) : base_name(report->facts.path),
        [ROW_JOB_ID] = record->job_id,
        [ROW_ARRAY_JOB_ID] = record->array_job_id,
        [ROW_ARRAY_TASK] = record->array_task,
        [ROW_USER] = user_of(&report->facts),
        [ROW_ACCOUNT] = record->account,
        [ROW_PARTITION] = record->partition,
        [ROW_JOB_NAME] = record->job_name,
        [ROW_PROGRAM] = program_of(job),
        [ROW_CAUSE] = !row.is_out_of_memory ? cancellation_name(report->cancellation)
                      : finding             ? finding_name(finding->id)
                                            : "unknown",
        [ROW_HOLDER] = holder_of(report),
        [ROW_MESSAGE] = finding && (row.is_out_of_memory || report->cancellation) ? finding->message : NULL,
        [ROW_TRACE] = report->facts.path,
    };
    for (size_t i = 0; i < ROW_TEXT_COUNT; i++)
        if (texts[i] && *texts[i])
            row.texts[i] = copy_span(texts[i], strnlen(texts[i], i == ROW_TRACE ? PATH_MAX : LONGEST_TEXT_BYTES));
    return row;
}

void job_row_free(struct job_row *row)
{
    for (size_t i = 0; i < ROW_TEXT_COUNT; i++)
        free(row->texts[i]);
}

const char *job_row_name(const struct job_row *row)
{
    return row->texts[ROW_JOB_NAME] ? row->texts[ROW_JOB_NAME] : row->texts[ROW_PROGRAM] ? row->texts[ROW_PROGRAM] : "";
}

const char *job_row_state(const struct job_row *row)
{
    return row->is_out_of_memory ? "out_of_memory" : row->is_running ? "running" : outcome_name(row->outcome);
}
