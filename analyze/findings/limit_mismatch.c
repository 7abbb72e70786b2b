#include "findings/finders.h"

#include "explain/verdict.h"
#include "run/request.h"

/* Requests that make sense only as GiB: nodes and GPUs come with about so many. */
#define TINY_REQUEST_BYTES (64 * MIB)
#define TINY_BARE_REQUEST_BYTES (128 * MIB) /* where the script is known to lack the unit */
#define TINY_GPU_REQUEST_BYTES (512 * MIB)

/* Sites add a little to a request (AllowedRAMSpace), and set a least limit (MinRAMSpace, 30 MiB). */
#define SITE_SLACK_BYTES (32 * MIB)
enum { SITE_SLACK_PERCENT = 10 };

enum spelling { SPELLING_UNKNOWN, SPELLING_BARE, SPELLING_WITH_UNIT };

/* A directive with another value says nothing: the command line has overridden it. */
static enum spelling spelling_of(const struct facts *facts)
{
    const char *value = request_directive(facts, request_option(&facts->job));
    if (!request_is_granted(&facts->job, value))
        return SPELLING_UNKNOWN;
    return value[strspn(value, "0123456789")] ? SPELLING_WITH_UNIT : SPELLING_BARE;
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
        return job->request_each_bytes <= TINY_GPU_REQUEST_BYTES;
    return report_is_pressed(report) &&
           job->request_each_bytes <= (spelling == SPELLING_BARE ? TINY_BARE_REQUEST_BYTES : TINY_REQUEST_BYTES);
}

void find_limit_mismatch(const struct report *report, finding_list *found)
{
    const struct job_record *job = &report->facts.job;
    if (!is_slurm_job(&report->facts) || !job->request_bytes)
        return;
    const char *option = request_option(job),
               *request = intern_format("%s=%s", option, format_mem_option(job->request_each_bytes).text);
    if (job->request_bytes != job->request_each_bytes)
        request = intern_format("%s, %s on this node", request, SIZE(job->request_bytes));
    if (lacks_unit(report))
        finding_add(found, FINDING_LIMIT_MISMATCH, FINDING_RANK_SETUP, 1,
                    "The job asked for only %s. Slurm reads a bare number as MiB: if GiB was meant, write %s=%" PRIu64
                    "G.",
                    request, option, job->request_each_bytes / MIB);

    uint64_t enforced_bytes = report->limit.cgroup.limit_bytes;
    bool is_whole_job = job->request_basis == REQUEST_STEP && enforced_bytes > job->request_bytes &&
                        !strstr(report->limit.cgroup.cgroup, "step_");
    /* Some releases of Slurm give such a job the whole node. */
    bool is_unlimited = !enforced_bytes && job->request_basis == REQUEST_PER_GPU;
    if (is_unlimited)
        finding_add(found, FINDING_LIMIT_MISMATCH, FINDING_RANK_CONTEXT, 0,
                    "The job asked for %s, but the kernel enforces no limit below the node's %s. Headroom here is "
                    "against the request. Ask with --mem, which sets the limit for the node directly.",
                    request, SIZE(report->facts.header.node_ram_bytes));
    else if (enforced_bytes && !is_whole_job &&
             distance(enforced_bytes, job->request_bytes) >
                 percent_of(job->request_bytes, SITE_SLACK_PERCENT) + SITE_SLACK_BYTES)
        finding_add(found, FINDING_LIMIT_MISMATCH,
                    enforced_bytes < job->request_bytes ? FINDING_RANK_SETUP : FINDING_RANK_CONTEXT, 0,
                    "The job asked for %s, but the limit that the kernel enforces is %s. %s", request,
                    SIZE(enforced_bytes),
                    job->request_basis == REQUEST_PER_NODE || job->request_basis == REQUEST_STEP
                        ? "Show both figures to the administrators."
                        : "Ask with --mem, which sets the limit for the node directly.");
    else if (!enforced_bytes && report->peak.bytes > job->request_bytes && !scheduler_kill_bytes(report))
        finding_add(found, FINDING_LIMIT_MISMATCH, FINDING_RANK_CONTEXT, 0,
                    "The job asked for %s and used %s. Nothing enforced the request, so the rest came out of other "
                    "jobs' memory: ask for more.",
                    request, SIZE(report->peak.bytes));
}
