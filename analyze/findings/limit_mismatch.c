#include "findings.h"

#define TINY_REQUEST_BYTES (64 * MIB)

static const char *option_of(const struct job_record *job)
{
    return job->request_basis == REQUEST_PER_CPU   ? "--mem-per-cpu"
           : job->request_basis == REQUEST_PER_GPU ? "--mem-per-gpu"
                                                   : "--mem";
}

enum spelling { SPELLING_UNKNOWN, SPELLING_BARE, SPELLING_WITH_UNIT };

static enum spelling spelling_of(const struct report *report, const char *option)
{
    enum spelling spelling = SPELLING_UNKNOWN;
    FOR_EACH (directive, &report->facts.directives) {
        const char *at = directive->state == DIRECTIVE_READ ? strstr(directive->text, option) : NULL;
        if (!at || !strspn(at += strlen(option), "= \t"))
            continue;
        char *end;
        uint64_t value = strtoull(at + strspn(at, "= \t\"'"), &end, 10);
        if (*end && !strchr(" \t\"'#", *end))
            spelling = SPELLING_WITH_UNIT;
        else if (value * MIB == report->facts.job.request_each_bytes)
            spelling = SPELLING_BARE;
    }
    return spelling;
}

static bool lacks_unit(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    enum spelling spelling = spelling_of(report, option_of(job));
    if (spelling == SPELLING_WITH_UNIT)
        return false;
    if (job->request_basis == REQUEST_PER_GPU)
        return job->request_each_bytes <= 512 * MIB;
    return is_pressed(report) && job->request_each_bytes <= (spelling == SPELLING_BARE ? 2 : 1) * TINY_REQUEST_BYTES;
}

void find_limit_mismatch(struct report *report)
{
    const struct job_record *job = &report->facts.job;
    if (!is_slurm_job(report) || !job->request_bytes)
        return;
    const char *option = option_of(job),
               *request = keep_format("%s=%s", option, format_mem_option(job->request_each_bytes).text);
    if (job->request_bytes != job->request_each_bytes)
        request = keep_format("%s, %s on this node", request, SIZE(job->request_bytes));
    if (lacks_unit(report))
        finding_add(report, "limit-mismatch", RANK_SETUP, 1,
                    "The job asked for only %s. Slurm reads a bare number as MiB: if GiB was meant, write %s=%" PRIu64
                    "G.",
                    request, option, job->request_each_bytes / MIB);

    uint64_t enforced_bytes = report->terms.cgroup.limit_bytes;
    bool is_whole_job = job->request_basis == REQUEST_STEP && enforced_bytes > job->request_bytes &&
                        !strstr(report->terms.cgroup.cgroup, "step_");
    if (enforced_bytes && !is_whole_job &&
        distance(enforced_bytes, job->request_bytes) > job->request_bytes / 10 + 32 * MIB)
        finding_add(report, "limit-mismatch", enforced_bytes < job->request_bytes ? RANK_SETUP : RANK_CONTEXT, 0,
                    "The job asked for %s, but the limit that the kernel enforces is %s. %s", request,
                    SIZE(enforced_bytes),
                    job->request_basis == REQUEST_PER_NODE || job->request_basis == REQUEST_STEP
                        ? "Show both figures to the administrators."
                        : "Ask with --mem, which sets the limit for the node directly.");
    else if (!enforced_bytes && report->peak.bytes > job->request_bytes &&
             !report_has_finding(report, "scheduler-kill"))
        finding_add(report, "limit-mismatch", RANK_CONTEXT, 0,
                    "The job asked for %s and used %s. Nothing enforced the request, so the rest came out of other "
                    "jobs' memory: ask for more.",
                    request, SIZE(report->peak.bytes));
}
