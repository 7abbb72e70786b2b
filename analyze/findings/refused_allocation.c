#include "findings/findings.h"

#include <signal.h>

/* A program that failed on a refusal, in a job that went on or ended well: the exit status hides it. */
void find_refused_allocation(struct report *report)
{
    if (report->outcome.refused || report->outcome.kill)
        return;
    FOR_EACH (process, &report->facts.processes) {
        if (!process->has_refusal || !process_has_failed(process) || process->refusal.size < 16 * MIB ||
            process->end_us > process->refusal.time_us + 2 * SECOND_US || process->signal == SIGTERM ||
            process->signal == SIGKILL)
            continue;
        finding_add(report, "refused-allocation", FINDING_RANK_VERDICT, process->refusal.size,
                    "%s (pid %" PRIu64
                    ") failed after a request for %s was refused, %s into the job. Check that its output is complete.",
                    process_program(process), process->pid, SIZE(process->refusal.size),
                    DURATION(process->refusal.time_us));
        return;
    }
}
