#include "findings/findings.h"

#include <signal.h>

#include "base/signal_names.h"
#include "explain/advice.h"
#include "run/heap_flags.h"

/* With a full heap, Java exits with an error and Node aborts. Garbage fills a heap too, so this is no proof. */
static bool may_have_run_out(const struct process *process, uint64_t heap_bytes)
{
    bool has_that_end = strcmp(process_program(process), "java") == 0 ? process->exit_code && process->exit_code < 128
                                                                      : process->signal == SIGABRT;
    return heap_bytes && has_that_end && process->peak_bytes >= heap_bytes / 10 * 9;
}

void find_heap_full(struct report *report)
{
    if (report->outcome.kind != OUTCOME_FAILED && report->outcome.kind != OUTCOME_SIGNALED)
        return;
    FOR_EACH (process, &report->facts.processes) {
        uint64_t heap_bytes = process_is_of_job(process) ? heap_most_bytes(process, &report->facts) : 0;
        if (!may_have_run_out(process, heap_bytes))
            continue;
        uint64_t larger_bytes = advice_with_margin(2 * min_u64(heap_bytes, UINT64_MAX / 4));
        uint64_t mem_bytes = advice_with_margin(report->peak.bytes + excess(larger_bytes, heap_bytes));
        bool fits = mem_bytes <= heap_visible_limit_bytes(&report->facts);
        finding_add(report, "heap-full", FINDING_RANK_VERDICT, heap_bytes,
                    "%s (pid %" PRIu64 ") ended %s, and had used as much as its heap may take: %s%s. If its own "
                    "message says that it ran out of memory, try %s%s.",
                    process_program(process), process->pid, process_end_phrase(process), SIZE(heap_bytes),
                    heap_percent_of_limit(process) ? ", which it derives from the limit" : "",
                    heap_flag_for(process, larger_bytes),
                    fits ? "" : intern_format(" and --mem=%s", format_mem_option(mem_bytes).text));
        return;
    }
}
