#include "findings/finders.h"

#include "explain/advice.h"
#include "explain/heap_fit.h"
#include "explain/verdict.h"
#include "run/heap_flags.h"

static const char *origin_of(const struct process *process, const struct heap_flag *flag)
{
    if (flag->variable)
        return intern_format(", set by %s in %s%s", flag->text, flag->variable,
                             flag->overridden ? intern_format(", which overrides the command's %s", flag->overridden)
                                              : "");
    return heap_percent_of_limit(process) ? ", which it derives from the limit" : "";
}

/* In lower case, to follow "try". */
static const char *remedy_for(const struct report *report, const struct process *process, const struct heap_flag *flag,
                              uint64_t heap_bytes)
{
    if (flag->overridden)
        return intern_format("without that flag in %s", flag->variable);
    uint64_t larger_bytes = advice_larger_heap(heap_bytes);
    uint64_t mem_bytes = report->advice.mem_bytes;
    bool fits = !mem_bytes || advice_with_margin(report->advice.need_bytes) <= heap_visible_limit_bytes(&report->facts);
    return intern_format("%s%s%s", heap_flag_for(process, larger_bytes), heap_flag_place(flag),
                         fits ? "" : intern_format(" and --mem=%s", format_mem_option(mem_bytes).text));
}

/* A launcher of its own, such as a tool's wrapper, hides the runtime's flags. */
static void add_for_unknown_heap(const struct last_words *words, finding_list *found)
{
    finding_add(found, FINDING_HEAP_FULL, FINDING_RANK_VERDICT, 0, "%s (pid %" PRIu64 ") ended with %s. %s",
                process_program(words->process), words->process->pid, words->phrase->said,
                strcmp(words->phrase->name, "java-heap") == 0
                    ? "Raise -Xmx, and leave room for it in --mem."
                    : "Raise --max-old-space-size, and leave room for it in --mem.");
}

void find_heap_full(const struct report *report, finding_list *found)
{
    const struct process *process = full_heap_find(report);
    if (!process)
        return;
    struct last_words words = report_last_words(report);
    struct heap_flag flag = heap_flag_of(process, report->facts.header.node_ram_bytes);
    uint64_t heap_bytes = heap_most_bytes(process, &report->facts);
    const char *remedy = heap_bytes ? remedy_for(report, process, &flag, heap_bytes) : NULL;
    if (!remedy)
        add_for_unknown_heap(&words, found);
    else if (words.process)
        finding_add(found, FINDING_HEAP_FULL, FINDING_RANK_VERDICT, heap_bytes,
                    "%s (pid %" PRIu64 ") ended with %s. Its heap may take %s%s. Try %s.%s", process_program(process),
                    process->pid, words.phrase->said, SIZE(heap_bytes), origin_of(process, &flag), remedy,
                    process_runs(process, "java") && !flag.overridden
                        ? " If it fills any heap, -XX:+HeapDumpOnOutOfMemoryError shows what it keeps."
                        : "");
    else
        finding_add(found, FINDING_HEAP_FULL, FINDING_RANK_VERDICT, heap_bytes,
                    "%s (pid %" PRIu64 ") ended %s, and had used as much as its heap may take: %s%s. If its own "
                    "message says that it ran out of memory, try %s.",
                    process_program(process), process->pid, process_end_phrase(process), SIZE(heap_bytes),
                    origin_of(process, &flag), remedy);
}
