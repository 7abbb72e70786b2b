#include "findings/finders.h"

#include "memtrace/directives.h"
#include "run/request.h"

/* As when the same option also came on sbatch's command line. */
static bool was_granted_anyway(const struct job_record *job, const char *line)
{
    return request_is_granted(job, directive_value(line, request_option(job)).text);
}

void find_ignored_sbatch(const struct report *report, finding_list *found)
{
    const struct job_record *job = &report->facts.job;
    FOR_EACH (directive, &report->facts.directives) {
        if (directive->state == DIRECTIVE_READ)
            continue;
        bool has_cost_memory =
            directive_asks_for_memory(directive->correction) && !was_granted_anyway(job, directive->correction);
        const char *effect = has_cost_memory && job->request_bytes && job->request_basis != REQUEST_STEP
                                 ? intern_format(", so the job got %s", SIZE(job->request_bytes))
                                 : "";
        char *complaint = directive_complaint(directive, effect);
        finding_add(found, FINDING_IGNORED_SBATCH, has_cost_memory ? FINDING_RANK_SETUP : FINDING_RANK_CONTEXT,
                    has_cost_memory ? UINT64_MAX : 0, "%s", complaint);
        free(complaint);
    }
}
