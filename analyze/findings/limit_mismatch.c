#include "findings/findings.h"

#include "run/request.h"

#define TINY_REQUEST_BYTES (64 * MIB)

enum spelling { SPELLING_UNKNOWN, SPELLING_BARE, SPELLING_WITH_UNIT };

/* A directive with another value says nothing: the command line has overridden it. */
static enum spelling spelling_of(const struct facts *facts)
{
    const char *value = request_directive(facts, request_option(&facts->job));
    size_t length = value ? strcspn(value, " \t\"'#") : 0;
    uint64_t bytes;
    if (!length || !parse_size(intern_span(value, length), MIB, &bytes) || bytes != facts->job.request_each_bytes)
        return SPELLING_UNKNOWN;
    return strspn(value, "0123456789") == length ? SPELLING_BARE : SPELLING_WITH_UNIT;
}

static bool lacks_unit(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    enum spelling spelling = spelling_of(&report->facts);
    bool is_site_default =
        job->request_basis == REQUEST_PER_CPU && spelling == SPELLING_UNKNOWN && report->facts.directives.count;
    if (spelling == SPELLING_WITH_UNIT || is_site_default)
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
    const char *option = request_option(job),
               *request = intern_format("%s=%s", option, format_mem_option(job->request_each_bytes).text);
    if (job->request_bytes != job->request_each_bytes)
        request = intern_format("%s, %s on this node", request, SIZE(job->request_bytes));
    if (lacks_unit(report))
        finding_add(report, "limit-mismatch", FINDING_RANK_SETUP, 1,
                    "The job asked for only %s. Slurm reads a bare number as MiB: if GiB was meant, write %s=%" PRIu64
                    "G.",
                    request, option, job->request_each_bytes / MIB);

    uint64_t enforced_bytes = report->limit.cgroup.limit_bytes;
    bool is_whole_job = job->request_basis == REQUEST_STEP && enforced_bytes > job->request_bytes &&
                        !strstr(report->limit.cgroup.cgroup, "step_");
    /* Some releases of Slurm give such a job the whole node. */
    bool is_unlimited = !enforced_bytes && job->request_basis == REQUEST_PER_GPU;
    if (is_unlimited)
        finding_add(report, "limit-mismatch", FINDING_RANK_CONTEXT, 0,
                    "The job asked for %s, but the kernel enforces no limit below the node's %s. Headroom here is "
                    "against the request. Ask with --mem, which sets the limit for the node directly.",
                    request, SIZE(report->facts.header.node_ram_bytes));
    else if (enforced_bytes && !is_whole_job &&
             distance(enforced_bytes, job->request_bytes) > job->request_bytes / 10 + 32 * MIB)
        finding_add(
            report, "limit-mismatch", enforced_bytes < job->request_bytes ? FINDING_RANK_SETUP : FINDING_RANK_CONTEXT,
            0, "The job asked for %s, but the limit that the kernel enforces is %s. %s", request, SIZE(enforced_bytes),
            job->request_basis == REQUEST_PER_NODE || job->request_basis == REQUEST_STEP
                ? "Show both figures to the administrators."
                : "Ask with --mem, which sets the limit for the node directly.");
    else if (!enforced_bytes && report->peak.bytes > job->request_bytes &&
             !report_has_finding(report, "scheduler-kill"))
        finding_add(report, "limit-mismatch", FINDING_RANK_CONTEXT, 0,
                    "The job asked for %s and used %s. Nothing enforced the request, so the rest came out of other "
                    "jobs' memory: ask for more.",
                    request, SIZE(report->peak.bytes));
}
