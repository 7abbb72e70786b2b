#include "job/sizing.h"

#include "base/intern.h"
#include "trace/identity.h"

bool advice_exceeds(const struct advice *more, const struct advice *advice)
{
    if (advice->endless || more->endless)
        return !advice->endless;
    return more->mem_bytes > advice->mem_bytes ||
           (more->mem_bytes == advice->mem_bytes && more->need_bytes > advice->need_bytes);
}

static uint64_t or_own_key(uint64_t key, const struct report *report)
{
    return key ? key : hash_text(0, report->facts.path) | 1;
}

uint64_t report_job_key(const struct report *report)
{
    return or_own_key(job_key(&report->facts.header, &report->facts.job), report);
}

static uint64_t report_array_key(const struct report *report)
{
    return or_own_key(array_key(&report->facts.header, &report->facts.job), report);
}

/* Such a program says nothing of the work until its script is named. */
static bool runs_scripts(const char *program)
{
    static const char *const names[] = {"python", "pypy", "R",    "Rscript", "julia", "perl", "ruby",
                                        "node",   "java", "bash", "sh",      "dash",  "zsh",  "octave"};
    const char *name = intern_span(program, strcspn(program, "0123456789"));
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

const char *report_program(const struct report *report)
{
    const struct process *largest = NULL;
    FOR_EACH (process, &report->facts.processes)
        if (process_is_of_job(process) && (!largest || process->peak_bytes > largest->peak_bytes))
            largest = process;
    if (!largest)
        return intern_text("");
    const char *program = process_program(largest), *rest = largest->command;
    command_next_word(&rest);
    for (const char *word; runs_scripts(program) && (word = command_next_word(&rest));)
        if (*word != '-' || starts_with(word, "--file="))
            return intern_format("%s %s", program, base_name(word));
    return program;
}

static uint64_t likeness_of(const struct report *report)
{
    return hash_text(hash_text(hash_text(0, report->facts.header.user), report->facts.job.job_name),
                     report_program(report)) |
           1;
}

/* A batch is known by the number of its first domain, counted from 1. */
static size_t batch_of(struct table *by_array, struct table *by_likeness, const struct report *report, size_t number)
{
    size_t *batch = table_at(by_array, report_array_key(report));
    if (!*batch) {
        size_t *alike = table_at(by_likeness, likeness_of(report));
        *batch = *alike = *alike ? *alike : number;
    }
    return *batch;
}

void job_count_attempts(struct job *job)
{
    struct table attempts = TABLE_OF(uint64_t);
    FOR_EACH (domain, &job->domains) {
        uint64_t *most = table_at(&attempts, report_job_key(domain->report));
        *most = max_u64(*most, domain->report->facts.job.restart + 1);
    }
    FOR_EACH (domain, &job->domains)
        domain->report->attempts = *(uint64_t *)table_at(&attempts, report_job_key(domain->report));
    job->job_count = attempts.count;
    table_free(&attempts);
}

static void describe_first_batch(struct job *job)
{
    const struct domain *first = job->domains.items;
    struct table jobs = TABLE_OF(bool);
    job->advice = first->neediest->report->advice;
    job->batch_is_array = true;
    FOR_EACH (domain, &job->domains) {
        job->has_unlike_jobs |= domain->neediest != first->neediest;
        if (domain->neediest != first->neediest)
            continue;
        table_at(&jobs, report_job_key(domain->report));
        job->batch_is_array &= report_array_key(domain->report) == report_array_key(first->report);
        job->advice.is_lower_bound |= domain->report->advice.is_lower_bound;
    }
    job->batch_count = jobs.count;
    table_free(&jobs);
}

void job_size(struct job *job)
{
    if (!job->domains.count)
        return;
    struct table by_array = TABLE_OF(size_t), by_likeness = TABLE_OF(size_t);
    struct domain *domains = job->domains.items;
    for (size_t i = 0; i < job->domains.count; i++) {
        struct domain *leader = &domains[batch_of(&by_array, &by_likeness, domains[i].report, i + 1) - 1];
        if (!leader->neediest || advice_exceeds(&domains[i].report->advice, &leader->neediest->report->advice))
            leader->neediest = &domains[i];
    }
    FOR_EACH (domain, &job->domains)
        domain->neediest = domains[batch_of(&by_array, &by_likeness, domain->report, 0) - 1].neediest;
    table_free(&by_array);
    table_free(&by_likeness);
    describe_first_batch(job);
}
