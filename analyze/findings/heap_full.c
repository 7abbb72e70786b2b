#include "findings/finders.h"

#include "explain/advice.h"
#include "explain/heap_fit.h"
#include "explain/verdict.h"
#include "run/heap_flags.h"

static const char *origin_of(const struct report *report, const struct process *process, const struct heap_flag *flag)
{
    const char *origin = heap_percent_of_limit(process, &report->facts) ? ", which it derives from the limit" : "";
    if (flag->variable || flag->overridden || flag->stray)
        origin = flag->text ? intern_format(", set by %s%s", flag->text, heap_flag_place(flag)) : origin;
    return intern_format("%s%s", origin, heap_flag_rivals(flag));
}

/* In lower case, to follow "try". */
static const char *remedy_for(const struct report *report, const struct process *process, const struct heap_flag *flag,
                              uint64_t heap_bytes)
{
    if (flag->variable && flag->overridden_bytes > flag->bytes)
        return intern_format("without that flag in %s", flag->variable);
    uint64_t larger_bytes = advice_larger_heap(heap_bytes);
    uint64_t mem_bytes = report->advice.mem_bytes;
    if (!mem_bytes && report->peak.bytes + larger_bytes - heap_bytes > heap_visible_limit_bytes(&report->facts))
        return intern_format("%s%s, with a larger --mem", heap_flag_for(process, larger_bytes), heap_flag_place(flag));
    bool fits = !mem_bytes || advice_with_margin(report->advice.need_bytes) <= heap_visible_limit_bytes(&report->facts);
    return intern_format("%s%s%s", heap_flag_for(process, larger_bytes), heap_flag_place(flag),
                         fits ? "" : intern_format(" and --mem=%s", format_mem_option(mem_bytes).text));
}

/* Where a launcher of its own, such as a tool's wrapper, hides the runtime's flags, the table has the whole remedy. */
static void add_for_words(const struct report *report, const struct last_words *words, const char *sentences,
                          uint64_t heap_bytes, finding_list *found)
{
    struct cure_query query = query_about_process(report, FINDING_HEAP_FULL, words->process);
    query.facts[1] = heap_bytes ? "known-heap" : NULL;
    query.facts[2] =
        words->process != report->outcome.command || process_typed_command(words->process) ? "wrapped" : NULL;
    struct cure cure =
        cure_find(&query, heap_bytes ? NULL : "Raise the size of its heap, and leave room for it in --mem.");
    const char *message = intern_format("%s (pid %" PRIu64 ") ended with %s.%s", process_program(words->process),
                                        words->process->pid, words->phrase->said, sentences);
    finding_add_cured(found, (struct finding){FINDING_HEAP_FULL, FINDING_RANK_VERDICT, heap_bytes, .message = message},
                      cure);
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
    if (words.process)
        add_for_words(report, &words,
                      remedy ? intern_format(" Its heap may take %s%s. Try %s.", SIZE(heap_bytes),
                                             origin_of(report, process, &flag), remedy)
                             : "",
                      heap_bytes, found);
    else
        finding_add(found, FINDING_HEAP_FULL, FINDING_RANK_VERDICT, heap_bytes,
                    "%s (pid %" PRIu64 ") ended %s, and had used as much as its heap may take: %s%s. If its own "
                    "message says that it ran out of memory, try %s.",
                    process_program(process), process->pid, process_end_phrase(process), SIZE(heap_bytes),
                    origin_of(report, process, &flag), remedy);
}
