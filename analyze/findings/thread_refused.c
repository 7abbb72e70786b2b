#include "findings/finders.h"

#include "explain/verdict.h"
#include "trace/settings.h"

#define USUAL_STACK_BYTES (8 * MIB) /* Linux's default for ulimit -s */

static const char *remedy_for(const struct report *report, const struct process *process)
{
    uint64_t stack_bytes = process->refusal.size;
    if (stack_bytes <= USUAL_STACK_BYTES)
        return limit_is_address_space(&report->limit)
                   ? "Start fewer threads (OMP_NUM_THREADS and the like), or raise ulimit -v and -d."
                   : "Start fewer threads (OMP_NUM_THREADS and the like).";
    if (stack_bytes == process_setting_number(process, SETTING_STACK_LIMIT))
        return "Every thread gets a stack of the size of ulimit -s. Use ulimit -s 8192, or unlimited, which is for the "
               "main thread alone.";
    const char *openmp_size =
        process->openmp.stack_bytes == stack_bytes ? process_setting(process, "OMP_STACKSIZE") : NULL;
    return openmp_size ? intern_format("Lower OMP_STACKSIZE=%s; a bare number there counts in KiB.", openmp_size)
                       : "The program chose that size: lower its setting for a thread's stack.";
}

void find_thread_refused(const struct report *report, finding_list *found)
{
    const struct process *process = report->verdict == VERDICT_REFUSED ? report->outcome.refused : NULL;
    if (process && process->refusal.is_thread_stack)
        finding_add(found, FINDING_THREAD_REFUSED, FINDING_RANK_VERDICT, process->refusal.size,
                    "%s (pid %" PRIu64 ") could not start a thread, as the kernel refused its stack of %s. %s",
                    process_program(process), process->pid, SIZE(process->refusal.size), remedy_for(report, process));
    process = report->failure == FAILURE_THREAD ? report_last_words(report).process : NULL;
    if (process)
        finding_add(found, FINDING_THREAD_REFUSED, FINDING_RANK_VERDICT, 0,
                    "%s (pid %" PRIu64 ") said that it could not start a thread. Either its stack was refused "
                    "(ulimit -s and -v), or there were too many (ulimit -u). %s",
                    process_program(process), process->pid, "Start fewer threads, or give them smaller stacks.");
}
