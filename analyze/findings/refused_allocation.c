#include "findings/finders.h"

#include "explain/verdict.h"

void find_refused_allocation(const struct report *report, finding_list *found)
{
    const struct process *process = failed_on_refusal(report);
    if (process)
        finding_add(found, FINDING_REFUSED_ALLOCATION, FINDING_RANK_VERDICT, process->refusal.size,
                    "%s (pid %" PRIu64
                    ") failed after a request for %s was refused, %s into the job. Check that its output is complete.",
                    process_program(process), process->pid, SIZE(process->refusal.size),
                    DURATION(process->refusal.time_us));
}
