#include "findings/findings.h"

#include "memtrace/directives.h"
#include "run/request.h"

/* As when the same option also came on sbatch's command line. */
static bool was_granted_anyway(const struct job_record *job, const char *line)
{
    const char *value = directive_value(line, request_option(job));
    uint64_t bytes;
    return value && parse_size(intern_span(value, strcspn(value, " \t\"'#")), MIB, &bytes) &&
           bytes == job->request_each_bytes;
}

void find_ignored_sbatch(struct report *report)
{
    const struct job_record *job = &report->facts.job;
    FOR_EACH (directive, &report->facts.directives) {
        if (directive->state == DIRECTIVE_READ)
            continue;
        bool has_cost_memory = directive_asks_for_memory(directive->text) && !was_granted_anyway(job, directive->text);
        const char *effect = has_cost_memory && job->request_bytes && job->request_basis != REQUEST_STEP
                                 ? intern_format(", so the job got %s", SIZE(job->request_bytes))
                                 : "";
        finding_add(report, "ignored-sbatch", has_cost_memory ? FINDING_RANK_SETUP : FINDING_RANK_CONTEXT,
                    has_cost_memory ? UINT64_MAX : 0,
                    "sbatch ignored line %" PRIu64 " of the script, \"%s\"%s. Write \"%s\"%s.", directive->line,
                    directive->text, effect, directive->correction,
                    directive->state == DIRECTIVE_AFTER_COMMAND ? " above the first command"
                                                                : " from the first column");
    }
}
