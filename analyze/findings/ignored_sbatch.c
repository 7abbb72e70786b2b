#include "findings.h"

void find_ignored_sbatch(struct report *report)
{
    FOR_EACH (directive, &report->facts.directives) {
        if (directive->state == DIRECTIVE_READ)
            continue;
        bool is_late = directive->state == DIRECTIVE_AFTER_COMMAND, concerns_memory = strstr(directive->text, "--mem");
        const char *effect = concerns_memory && report->facts.job.request_bytes
                                 ? keep_format(", so the job got %s", SIZE(report->facts.job.request_bytes))
                                 : "";
        finding_add(report, "ignored-sbatch", concerns_memory ? RANK_SETUP : RANK_CONTEXT,
                    concerns_memory ? UINT64_MAX : 0,
                    "sbatch ignored line %" PRIu64 " of the script, \"%s\"%s. Write \"%s\"%s.", directive->line,
                    directive->text, effect, directive->correction,
                    is_late ? " above the first command" : " from the first column");
    }
}
