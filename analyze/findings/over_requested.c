#include "findings/finders.h"

#include "run/request.h"

enum { WORTH_CHANGING_PERCENT = 50 }; /* of the request. Inputs vary, so a request with less to spare is a fair one */

void find_over_requested(const struct report *report, finding_list *found)
{
    const struct job_record *job = &report->facts.job;
    uint64_t request_bytes = job->request_bytes ? job->request_bytes : report->limit.cgroup.limit_bytes,
             advised_bytes = report->advice.mem_bytes;
    if (!*job->scheduler || report->advice.is_lower_bound || !advised_bytes || report->early_signal.has_ended_it)
        return;
    FOR_EACH (process, &report->facts.processes)
        if (starts_tasks_elsewhere(&report->facts, process) && (job->nodes > 1 || !limit_is_cgroup(&report->limit)))
            return;
    if (advised_bytes <= percent_of(request_bytes, WORTH_CHANGING_PERCENT) &&
        request_bytes - advised_bytes >= WORTH_SAVING_BYTES)
        finding_add(
            found, FINDING_OVER_REQUESTED, FINDING_RANK_CONTEXT, request_bytes - advised_bytes,
            "The job used %s%s, %s of the %s that it asked for. With the same input, %s%s is enough, and the job "
            "will start sooner.",
            SIZE(report->peak.bytes), job->nodes > 1 ? " on this node" : "",
            format_percent(report->peak.bytes, request_bytes).text, SIZE(request_bytes),
            is_slurm_job(&report->facts) ? "--mem=" : "", format_mem_option(advised_bytes).text);
}
