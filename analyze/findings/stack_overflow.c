#include "findings/finders.h"

#include "explain/verdict.h"
#include "trace/settings.h"

#define AMPLE_STACK_BYTES (256 * MIB) /* a stack costs only what is used of it, so it pays to be generous */

enum { LARGER_TIMES = 4 };

static const char *remedy_for(const struct process *process)
{
    uint64_t bytes = max_u64(AMPLE_STACK_BYTES, scale(process->openmp.stack_bytes, LARGER_TIMES, 1));
    return intern_format(
        "Set OMP_STACKSIZE=%s for the workers%s.", format_mem_option(bytes).text,
        process_setting_number(process, SETTING_STACK_LIMIT) ? ", and ulimit -s unlimited for the main thread" : "");
}

void find_stack_overflow(const struct report *report, finding_list *found)
{
    const struct process *process = report->verdict == VERDICT_STACK_OVERFLOW ? failed_on_stack(report) : NULL;
    if (process)
        finding_add(found, FINDING_STACK_OVERFLOW, FINDING_RANK_VERDICT, 0,
                    "%s (pid %" PRIu64 ") died without gfortran's report of the SIGSEGV, as it does when a thread's "
                    "stack is full. Its OpenMP workers had %s each, for all local and private arrays. %s",
                    process_program(process), process->pid, SIZE(process->openmp.stack_bytes), remedy_for(process));
}
