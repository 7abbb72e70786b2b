#include "findings/finders.h"

#include "explain/advice.h"
#include "run/heap_flags.h"

void find_heap_follows_limit(const struct report *report, finding_list *found)
{
    const struct process *runtime = advice_sizing_runtime(report);
    uint64_t plain_bytes = advice_with_margin(report->advice.need_bytes);
    if (runtime && report->advice.mem_bytes > plain_bytes + WORTH_SAVING_BYTES)
        finding_add(found, FINDING_HEAP_FOLLOWS_LIMIT, FINDING_RANK_CONTEXT, report->advice.mem_bytes - plain_bytes,
                    "%s lets its heap take only %" PRIu64 "%% of the limit, and the advice allows for that. With %s, "
                    "--mem=%s is enough.",
                    process_program(runtime), heap_percent_of_limit(runtime, &report->facts),
                    heap_flag_for(runtime, round_up(runtime->peak_bytes, MIB)),
                    format_mem_option(advice_with_margin(report->advice.need_bytes +
                                                         percent_of(runtime->peak_bytes, HEAP_OVERHEAD_PERCENT)))
                        .text);
}
