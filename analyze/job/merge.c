#include "job/merge.h"

#include "base/intern.h"
#include "explain/explain.h"
#include "explain/verdict.h"
#include "findings/collect.h"
#include "findings/finders.h"
#include "job/sizing.h"

#define LEFTOVER_BYTES (64 * KIB) /* what rounding leaves of an outsider whose holders have been named */

enum { SUMMARY_MOMENTS = 24 }; /* enough to see growth in a trace that is only one row of a table */

static uint64_t unix_us_of(const struct report *report, uint64_t time_us)
{
    return report->facts.header.start_unix_us + time_us;
}

bool report_has_suffered(const struct report *report)
{
    return report->outcome.kill ||
           (report->outcome.kind != OUTCOME_COMPLETED && !report->outcome.is_running &&
            (report_has_hit_limit(report) || failed_for_memory(report) || report->verdict == VERDICT_GPU_MEMORY));
}

bool report_has_died(const struct report *report)
{
    return report_has_suffered(report) || (report->outcome.kind != OUTCOME_COMPLETED && !report->outcome.is_running);
}

/* What a reader wants to hear of first comes last. */
enum severity {
    SEVERITY_SUPERSEDED, /* an attempt that was requeued for another reason than memory */
    SEVERITY_COMPLETED,
    SEVERITY_UNEXPLAINED, /* a batch script's trace sees srun fail, and the step's trace knows why */
    SEVERITY_RUNNING,
    SEVERITY_FAILED,
    SEVERITY_SUFFERED,
    SEVERITY_KILLED,
};

static enum severity severity_of(const struct report *report)
{
    if (report_has_suffered(report))
        return report->outcome.kill ? SEVERITY_KILLED : SEVERITY_SUFFERED;
    if (report->facts.job.restart + 1 < report->attempts)
        return SEVERITY_SUPERSEDED;
    if (report->outcome.is_running)
        return SEVERITY_RUNNING;
    if (report->outcome.kind == OUTCOME_COMPLETED)
        return SEVERITY_COMPLETED;
    return report->failure == FAILURE_ELSEWHERE || report->verdict == VERDICT_INCOMPLETE ? SEVERITY_UNEXPLAINED
                                                                                         : SEVERITY_FAILED;
}

static uint64_t death_unix_us(const struct report *report)
{
    return unix_us_of(report, report->outcome.kill        ? report->outcome.kill->mark.time_us
                              : report->crossing.is_found ? report->crossing.time_us
                                                          : report->facts.end.time_us);
}

static int worst_first(const struct report *first, const struct report *second)
{
    int order = compare_u64(severity_of(second), severity_of(first));
    if (!order && severity_of(first) >= SEVERITY_SUFFERED)
        order = compare_u64(death_unix_us(first), death_unix_us(second));
    if (!order) /* a + d against b + c, as headroom may be negative */
        order = compare_u64(first->limit.bytes + second->peak.bytes, second->limit.bytes + first->peak.bytes);
    return order ? order : strcmp(first->facts.path, second->facts.path);
}

static int worst_domain_first(const void *a, const void *b)
{
    return worst_first(((const struct domain *)a)->report, ((const struct domain *)b)->report);
}

static bool overlap(const struct report *first, const struct report *second)
{
    return unix_us_of(first, 0) <= unix_us_of(second, second->facts.end.time_us) &&
           unix_us_of(second, 0) <= unix_us_of(first, first->facts.end.time_us);
}

static bool is_within(const char *path, const char *folder)
{
    return starts_with(path, folder) && path[strlen(folder)] == '/';
}

/* Slurm gives a step the job's limit again, and a trace may name either level. */
static bool is_same_limit(const struct limit_record *first, const struct limit_record *second)
{
    return first->cgroup == second->cgroup ||
           (first->limit_bytes == second->limit_bytes &&
            (is_within(first->cgroup, second->cgroup) || is_within(second->cgroup, first->cgroup)));
}

/* Outside a scheduler, one cgroup's name serves run after run, so only runs at the same time share it. */
static bool share_domain(const struct report *first, const struct report *second)
{
    const struct job_record *job = &first->facts.job, *other = &second->facts.job;
    return job->job_id == other->job_id && job->array_task == other->array_task && job->restart == other->restart &&
           job->cluster == other->cluster && report_host(first) == report_host(second) &&
           limit_is_cgroup(&first->limit) && limit_is_cgroup(&second->limit) &&
           is_same_limit(&first->limit.cgroup, &second->limit.cgroup) && (*job->job_id || overlap(first, second));
}

static bool is_traced_in(const struct report *report, uint64_t pid)
{
    const struct process *process = report_process(report, pid);
    return process && process_is_of_job(process);
}

/* One trace sees another's processes only as outsiders. The other trace knows who in them held the memory. */
static void name_outsiders(struct ledger *ledger, const struct report *report, const struct report *summary)
{
    uint64_t unix_us = unix_us_of(report, ledger->time_us), start_unix_us = unix_us_of(summary, 0);
    bool has_known_outsider = false;
    FOR_EACH (share, &ledger->shares)
        has_known_outsider |= share->kind == KIND_OTHER_PROCESSES && is_traced_in(summary, share->pid);
    if (!has_known_outsider || unix_us < start_unix_us || !overlap(report, summary))
        return;
    struct question question = {.has_time = true, .time_us = unix_us - start_unix_us, .moments = 1};
    struct report *other = report_read(summary->facts.path, &question, &(const char *){NULL});
    if (!other)
        return;
    for (size_t i = 0, count = ledger->shares.count; i < count; i++) {
        struct holder outsider = ledger->shares.items[i];
        if (outsider.kind != KIND_OTHER_PROCESSES || !is_traced_in(other, outsider.pid))
            continue;
        uint64_t known_bytes = 0;
        FOR_EACH (share, &other->shown.shares)
            known_bytes += share->pid == outsider.pid && share->kind != KIND_SHARED_MEMORY ? share->resident_bytes : 0;
        FOR_EACH (share, &other->shown.shares) {
            if (share->pid != outsider.pid || share->kind == KIND_SHARED_MEMORY)
                continue;
            struct holder *added = vector_push(&ledger->shares, *share);
            added->resident_bytes =
                scale(share->resident_bytes, min_u64(known_bytes, outsider.resident_bytes), known_bytes);
            added->inferred_bytes = 0;
            ledger->shares.items[i].resident_bytes -= added->resident_bytes;
        }
    }
    size_t kept = 0;
    FOR_EACH (share, &ledger->shares)
        if (share->kind != KIND_OTHER_PROCESSES || share->resident_bytes >= LEFTOVER_BYTES)
            ledger->shares.items[kept++] = *share;
    ledger->shares.count = kept;
    ledger_settle(ledger);
    report_free(other);
}

/* The list moves, so what points into it is found again. */
static void add_processes(struct report *report, const struct report *other)
{
    process_list *list = &report->facts.processes;
    const struct process **pointers[] = {&report->outcome.command, &report->outcome.first_failure,
                                         &report->outcome.victim, &report->outcome.refused,
                                         &report->outcome.outside_victim};
    ptrdiff_t places[LENGTH_OF(pointers)];
    for (size_t i = 0; i < LENGTH_OF(pointers); i++)
        places[i] = *pointers[i] ? *pointers[i] - list->items : -1;
    FOR_EACH (process, &other->facts.processes) {
        if (!process_is_of_job(process) || is_traced_in(report, process->pid))
            continue;
        FOR_EACH (known, list)
            known->is_traced_elsewhere |= known->pid == process->pid;
        struct process *added = vector_push(list, process_copy(process));
        added->start_us = excess(unix_us_of(other, process->start_us), unix_us_of(report, 0));
        added->end_us = excess(unix_us_of(other, process->end_us), unix_us_of(report, 0));
        added->words = (struct words_record){0}; /* they belong to the verdict of their own trace */
    }
    for (size_t i = 0; i < LENGTH_OF(pointers); i++)
        *pointers[i] = places[i] < 0 ? NULL : list->items + places[i];
}

/* `part` is another trace than the one that is shown. */
static void take_advice(struct advice *advice, const struct report *part)
{
    bool is_lower_bound = advice->is_lower_bound || part->advice.is_lower_bound;
    if (advice_exceeds(&part->advice, advice)) {
        *advice = part->advice;
        advice->endless = advice->endless ? intern_format("In %s, %s", part->facts.path, advice->endless) : NULL;
    }
    advice->is_lower_bound = is_lower_bound;
}

/* The reason why the whole has no figure belongs among its findings. */
static void take_growth(struct domain *domain, const struct domain *other)
{
    const struct finding *growth = finding_with(&other->findings, FINDING_STEADY_GROWTH);
    if (growth && other->report->advice.endless && !finding_with(&domain->findings, growth->id))
        finding_add(&domain->findings, growth->id, growth->rank, 0, "In %s, %s", other->report->facts.path,
                    growth->message);
}

static void domain_free(struct domain *domain)
{
    report_free(domain->report);
    vector_free(&domain->findings);
    vector_free(&domain->paths);
}

/* Only the batch node can read the script, but its mistakes are those of the whole job. */
static void take_directives(struct domain *domain, const struct report *other)
{
    struct report *report = domain->report;
    if (report->facts.directives.count || report_job_key(report) != report_job_key(other))
        return;
    FOR_EACH (directive, &other->facts.directives)
        vector_push(&report->facts.directives, *directive);
    find_ignored_sbatch(report, &domain->findings);
}

/* A batch script's trace sees a step's process grow, and only the step's own trace can tell why. */
static bool blames_outsider(const struct report *report)
{
    return report->growth.rows && report->growth.row.kind == KIND_OTHER_PROCESSES;
}

static void take_conclusions(struct domain *domain, const struct domain *absorbed)
{
    struct report *report = domain->report;
    const struct report *other = absorbed->report;
    if (blames_outsider(report) && report->advice.endless && is_traced_in(other, report->growth.row.pid)) {
        report->advice = (struct advice){.is_lower_bound = report->advice.is_lower_bound};
        findings_drop(&domain->findings, FINDING_STEADY_GROWTH);
    }
    if (!blames_outsider(other) || !other->advice.endless) {
        take_advice(&report->advice, other);
        take_growth(domain, absorbed);
    }
}

static void absorb(struct domain *domain, struct domain *absorbed)
{
    struct report *report = domain->report, *other = absorbed->report;
    name_outsiders(&report->peak, report, other);
    name_outsiders(&report->ledger, report, other);
    name_outsiders(&report->shown, report, other);
    add_processes(report, other);
    take_conclusions(domain, absorbed);
    take_directives(domain, other);
    domain->start_unix_us = min_u64(domain->start_unix_us, absorbed->start_unix_us);
    domain->end_unix_us = max_u64(domain->end_unix_us, absorbed->end_unix_us);
    domain->peak_bytes = max_u64(domain->peak_bytes, absorbed->peak_bytes);
    domain->request_bytes = max_u64(domain->request_bytes, absorbed->request_bytes);
    vector_push(&domain->paths, other->facts.path);
    domain_free(absorbed);
}

/* Of schedulers other than Slurm, only the limit that a request led to is known. */
static struct domain domain_new(struct report *report)
{
    const struct facts *facts = &report->facts;
    struct domain domain = {report,
                            findings_collect(report),
                            .start_unix_us = unix_us_of(report, 0),
                            .end_unix_us = unix_us_of(report, facts->end.time_us),
                            .peak_bytes = limit_is_address_space(&report->limit)
                                              ? holders_resident_bytes(&report->peak.shares)
                                              : report->peak.bytes,
                            .request_bytes = facts->job.request_bytes ? facts->job.request_bytes
                                             : *facts->job.scheduler  ? limit_ceiling_bytes(&facts->cgroup)
                                                                      : 0};
    vector_push(&domain.paths, facts->path);
    return domain;
}

/* Many traces are read with a coarse timeline, which is dropped; the worst is then read again in full. */
static void read_all(struct job *job, const path_list *paths, const struct question *question)
{
    struct question summary = *question;
    bool rereads = paths->count > 1 && !question->is_skimming;
    summary.moments = rereads ? SUMMARY_MOMENTS : question->moments;
    FOR_EACH (file, paths) {
        for (const char *path = *file, *error = NULL; path;) {
            struct report *report = report_read(path, &summary, &error);
            if (!report) {
                vector_push(&job->errors, error);
                break;
            }
            if (paths->count > 1 && !(question->draws_dead && report_has_died(report)))
                timeline_free(&report->timeline);
            vector_push(&job->domains, domain_new(report));
            path = report->facts.following;
        }
    }
    job->trace_count = job->domains.count;
    job_count_attempts(job);
    vector_sort(&job->domains, worst_domain_first);
    struct report *worst = rereads && job->domains.count
                               ? report_read(job->domains.items[0].report->facts.path, question, &(const char *){NULL})
                               : NULL;
    if (worst) {
        worst->attempts = job->domains.items->report->attempts;
        domain_free(job->domains.items);
        job->domains.items[0] = domain_new(worst);
    }
}

struct job job_read(const path_list *paths, const struct question *question)
{
    struct job job = {0};
    read_all(&job, paths, question);
    size_t kept = 0;
    FOR_EACH (candidate, &job.domains) {
        struct domain *home = job.domains.items;
        while (home < job.domains.items + kept && !share_domain(home->report, candidate->report))
            home++;
        if (home < job.domains.items + kept) {
            absorb(home, candidate);
        } else {
            *home = *candidate;
            kept++;
        }
    }
    job.domains.count = kept;
    job_size(&job);
    FOR_EACH (domain, &job.domains) {
        if (domain == job.domains.items->neediest && domain != job.domains.items)
            take_growth(job.domains.items, domain);
        take_directives(job.domains.items, domain->report);
    }
    /* Its smaller --mem would not do for the others. */
    if (kept && job.domains.items->report->advice.mem_bytes != job.advice.mem_bytes)
        findings_drop(&job.domains.items->findings, FINDING_OVER_REQUESTED);
    return job;
}

void job_free(struct job *job)
{
    FOR_EACH (domain, &job->domains)
        domain_free(domain);
    vector_free(&job->domains);
    vector_free(&job->errors);
}
