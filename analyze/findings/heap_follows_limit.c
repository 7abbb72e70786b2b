#include "findings/findings.h"

#include "explain/advice.h"
#include "run/heap_flags.h"

void find_heap_follows_limit(struct report *report)
{
    const struct process *runtime = advice_sizing_runtime(report);
    uint64_t plain_bytes = advice_with_margin(report->advice.need_bytes);
    if (runtime && report->advice.mem_bytes > plain_bytes + 100 * MIB)
        finding_add(report, "heap-follows-limit", FINDING_RANK_CONTEXT, report->advice.mem_bytes - plain_bytes,
                    "%s lets its heap take only %" PRIu64 "%% of the limit, and the advice allows for that. With %s, "
                    "--mem=%s is enough.",
                    process_program(runtime), heap_percent_of_limit(runtime),
                    heap_flag_for(runtime, round_up(runtime->peak_bytes, MIB)),
                    format_mem_option(advice_with_margin(report->advice.need_bytes + runtime->peak_bytes / 5)).text);
}
