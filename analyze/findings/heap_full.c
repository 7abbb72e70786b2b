#include "findings/finders.h"

#include "explain/advice.h"
#include "explain/heap_fit.h"
#include "run/heap_flags.h"

void find_heap_full(const struct report *report, finding_list *found)
{
    const struct process *process = full_heap_find(report);
    if (!process)
        return;
    uint64_t heap_bytes = heap_most_bytes(process, &report->facts);
    uint64_t larger_bytes = advice_with_margin(2 * min_u64(heap_bytes, UINT64_MAX / 4));
    uint64_t mem_bytes = advice_with_margin(report->peak.bytes + excess(larger_bytes, heap_bytes));
    bool fits = mem_bytes <= heap_visible_limit_bytes(&report->facts);
    finding_add(found, FINDING_HEAP_FULL, FINDING_RANK_VERDICT, heap_bytes,
                "%s (pid %" PRIu64 ") ended %s, and had used as much as its heap may take: %s%s. If its own "
                "message says that it ran out of memory, try %s%s.",
                process_program(process), process->pid, process_end_phrase(process), SIZE(heap_bytes),
                heap_percent_of_limit(process) ? ", which it derives from the limit" : "",
                heap_flag_for(process, larger_bytes),
                fits ? "" : intern_format(" and --mem=%s", format_mem_option(mem_bytes).text));
}
