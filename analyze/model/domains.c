#include "domains.h"

#include "keep.h"

enum { SUMMARY_MOMENTS = 24, MOST_MERGED_TRACES = 64 };

static uint64_t unix_us_of(const struct report *report, uint64_t time_us)
{
    return report->facts.header.start_unix_us + time_us;
}

static unsigned severity_of(const struct report *report)
{
    return report->ending.kill ? 2 : report_has_hit_limit(report) && report->ending.outcome != OUTCOME_COMPLETED;
}

static uint64_t death_unix_us(const struct report *report)
{
    return unix_us_of(report, report->ending.kill ? report->ending.kill->mark.time_us : report->crossing.time_us);
}

static int worst_first(const struct report *first, const struct report *second)
{
    int order = compare_u64(severity_of(second), severity_of(first));
    if (!order && severity_of(first))
        order = compare_u64(death_unix_us(first), death_unix_us(second));
    if (!order) /* a + d against b + c, as headroom may be negative */
        order =
            compare_u64(first->terms.limit_bytes + second->peak.bytes, second->terms.limit_bytes + first->peak.bytes);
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

/* Outside a scheduler, one cgroup's name serves run after run, so only runs at the same time share it. */
static bool share_domain(const struct report *first, const struct report *second)
{
    const struct job_record *job = &first->facts.job, *other = &second->facts.job;
    return terms_are_cgroup(&first->terms) && terms_are_cgroup(&second->terms) &&
           first->terms.cgroup.cgroup == second->terms.cgroup.cgroup && report_host(first) == report_host(second) &&
           job->job_id == other->job_id && job->restart == other->restart && (*job->job_id || overlap(first, second));
}

static bool is_traced_in(const struct report *report, uint64_t pid)
{
    const struct process *process = report_process(report, pid);
    return process && process_is_of_job(process);
}

/* One trace sees another's processes only as outsiders. The other trace knows who in them held the memory. */
static void name_outsiders(struct ledger *ledger, const struct report *report, const char *other_path)
{
    const char *error;
    struct report *other = ledger_kind_bytes(ledger, KIND_OTHER_PROCESSES) >= MIB
                               ? report_read(other_path, &(struct question){.moments = 1}, &error)
                               : NULL;
    uint64_t unix_us = unix_us_of(report, ledger->time_us), start_unix_us = other ? unix_us_of(other, 0) : UINT64_MAX;
    if (other)
        report_free(other);
    other = unix_us >= start_unix_us
                ? report_read(other_path,
                              &(struct question){.has_time = true, .time_us = unix_us - start_unix_us, .moments = 1},
                              &error)
                : NULL;
    if (!other)
        return;
    for (size_t i = 0, count = ledger->shares.count; i < count; i++) {
        struct holder outsider = ledger->shares.items[i];
        if (outsider.kind != KIND_OTHER_PROCESSES || !is_traced_in(other, outsider.pid))
            continue;
        uint64_t known_bytes = 0;
        FOR_EACH (share, &other->ledger.shares)
            known_bytes += share->pid == outsider.pid && share->kind != KIND_SHARED_MEMORY ? share->resident_bytes : 0;
        FOR_EACH (share, &other->ledger.shares) {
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
        if (share->kind != KIND_OTHER_PROCESSES || share->resident_bytes >= 64 * KIB)
            ledger->shares.items[kept++] = *share;
    ledger->shares.count = kept;
    ledger_settle(ledger);
    report_free(other);
}

/* The list moves, so what points into it is found again. */
static void add_processes(struct report *report, const struct report *other)
{
    process_list *list = &report->facts.processes;
    const struct process **pointers[] = {&report->ending.command, &report->ending.first_failure, &report->ending.victim,
                                         &report->ending.refused, &report->ending.outside_victim};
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
    }
    for (size_t i = 0; i < LENGTH_OF(pointers); i++)
        *pointers[i] = places[i] < 0 ? NULL : list->items + places[i];
}

static void absorb(struct domain *domain, struct report *other)
{
    struct report *report = domain->report;
    if (domain->paths.count < MOST_MERGED_TRACES && overlap(report, other)) {
        name_outsiders(&report->peak, report, other->facts.path);
        name_outsiders(&report->ledger, report, other->facts.path);
    }
    add_processes(report, other);
    FOR_EACH (finding, &other->findings) {
        bool is_known = strcmp(finding->id, "ignored-sbatch") != 0;
        FOR_EACH (own, &report->findings)
            is_known |= own->id == finding->id;
        if (!is_known)
            vector_push(&report->findings, *finding);
    }
    vector_push(&domain->paths, other->facts.path);
    report_free(other);
}

/* One domain that grows without end leaves no figure for the job. */
static struct advice advice_for_all(const struct domains *domains)
{
    struct advice advice = {0};
    FOR_EACH (domain, &domains->list) {
        const struct report *report = domain->report;
        if (report->growth.is_found && !report->advice.mem_bytes)
            return (struct advice){0};
        advice = (struct advice){max_u64(advice.mem_bytes, report->advice.mem_bytes),
                                 max_u64(advice.need_bytes, report->advice.need_bytes),
                                 advice.is_lower_bound || report->advice.is_lower_bound};
    }
    return advice;
}

/* Many traces are read with a coarse timeline, which is dropped; the worst is then read again in full. */
static void read_all(struct domains *domains, const path_list *paths, const struct question *question)
{
    struct question summary = *question;
    summary.moments = paths->count > 1 ? SUMMARY_MOMENTS : question->moments;
    FOR_EACH (path, paths) {
        const char *error = NULL;
        struct report *report = report_read(*path, &summary, &error);
        if (!report) {
            vector_push(&domains->errors, error);
            continue;
        }
        if (paths->count > 1)
            timeline_free(&report->timeline);
        vector_push(&domains->list, (struct domain){.report = report});
    }
    domains->trace_count = domains->list.count;
    vector_sort(&domains->list, worst_domain_first);
    struct report *worst = paths->count > 1 && domains->list.count
                               ? report_read(domains->list.items[0].report->facts.path, question, &(const char *){NULL})
                               : NULL;
    if (worst) {
        report_free(domains->list.items[0].report);
        domains->list.items[0].report = worst;
    }
}

struct domains domains_read(const path_list *paths, const struct question *question)
{
    struct domains domains = {0};
    read_all(&domains, paths, question);
    size_t kept = 0;
    FOR_EACH (candidate, &domains.list) {
        struct domain *home = domains.list.items;
        while (home < domains.list.items + kept && !share_domain(home->report, candidate->report))
            home++;
        if (home < domains.list.items + kept) {
            absorb(home, candidate->report);
        } else {
            *home = *candidate;
            vector_push(&home->paths, home->report->facts.path);
            kept++;
        }
    }
    domains.list.count = kept;
    domains.advice = advice_for_all(&domains);
    return domains;
}

void domains_free(struct domains *domains)
{
    FOR_EACH (domain, &domains->list) {
        report_free(domain->report);
        vector_free(&domain->paths);
    }
    vector_free(&domains->list);
    vector_free(&domains->errors);
}
