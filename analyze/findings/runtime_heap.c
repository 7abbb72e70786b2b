#include "findings/finders.h"

#include "explain/heap_fit.h"
#include "run/heap_flags.h"

enum { HEAP_PERCENT = 60 }; /* of the room: the rest is for the program's code, threads and buffers */

/* "Try -m 90M, or keep the setting and ask for --mem=850M." */
static const char *remedy_for(const struct report *report, const struct heap_flag *flag, uint64_t bytes,
                              const char *how)
{
    const char *lower = heap_flag_set_to(flag, bytes),
               *mem = report->advice.evidence == EVIDENCE_SETTING
                          ? intern_text(format_mem_option(report->advice.mem_bytes).text)
                          : NULL;
    if (!lower)
        return mem ? intern_format("Ask for --mem=%s.", mem) : "Ask for more memory.";
    return intern_format("Try %s%s%s%s.", lower, flag->variable ? " there" : "", how,
                         mem ? intern_format(", or keep the setting and ask for --mem=%s", mem) : "");
}

static const char *setting_of(const struct process *process, const struct heap_flag *flag)
{
    if (!flag->text)
        return intern_format("%s, which takes %" PRIu64 "%% of the limit,", process_program(process),
                             heap_percent_of_limit(process));
    return intern_format("%s %s%s%s%s", process_program(process), flag->text, flag->is_default ? " (its default)" : "",
                         heap_flag_place(flag),
                         flag->copies > 1 ? intern_format(" in each of %" PRIu64 " threads", flag->copies) : "");
}

static const char *message_for(const struct report *report, const struct oversized_heap *heap)
{
    struct heap_flag flag = heap_flag_of(heap->process, report->facts.header.node_ram_bytes);
    const char *limit = intern_text(SIZE(report->limit.bytes));
    uint64_t fitting_bytes = percent_of(heap->room_bytes, HEAP_PERCENT);
    switch (heap->origin) {
    case HEAP_FROM_FLAG:
        return intern_format(
            "%s may take %s, which leaves no room under the %s limit for the rest of the job. %s",
            setting_of(heap->process, &flag), SIZE(heap->bytes), limit,
            remedy_for(report, &flag, min_u64(fitting_bytes, percent_of(heap->bytes, HEAP_PERCENT)) / flag.copies, ""));
    case HEAP_FROM_SEVERAL:
        fitting_bytes = scale(heap_allowed_bytes(report, heap->process),
                              min_u64(fitting_bytes, percent_of(heap->bytes, HEAP_PERCENT)), heap->bytes);
        return intern_format("%" PRIu64 " programs that ran side by side may take %s together, and they share the %s "
                                        "limit. %s is set the highest. %s",
                             heap->count, SIZE(heap->bytes), limit, setting_of(heap->process, &flag),
                             remedy_for(report, &flag, fitting_bytes / flag.copies,
                                        " and lower the others alike, or run fewer at a time"));
    case HEAP_FROM_PERCENTAGE: /* such a heap grows with the limit, so more memory is no cure */
        return intern_format(
            "java -XX:MaxRAMPercentage=%s leaves no room under the %s limit for the rest of the job. Try "
            "%s, and raise that and --mem together if Java then runs out of heap.",
            heap_java_percentage(heap->process), limit, heap_flag_for(heap->process, fitting_bytes));
    default:
        return intern_format(
            "%s set aside %s, a size that it takes from the node's %s of RAM and not from the %s limit. %s",
            process_program(heap->process), SIZE(heap->bytes), SIZE(report->facts.header.node_ram_bytes), limit,
            remedy_for(report, &flag, fitting_bytes, ""));
    }
}

void find_runtime_heap(const struct report *report, finding_list *found)
{
    struct oversized_heap heap = oversized_heap_find(report);
    if (heap.process)
        finding_add(found, FINDING_RUNTIME_HEAP, FINDING_RANK_SETUP, 0, "%s", message_for(report, &heap));
}
