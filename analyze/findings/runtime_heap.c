#include "findings/finders.h"

#include "explain/heap_fit.h"
#include "run/heap_flags.h"
#include "run/survivors.h"

enum {
    HEAP_PERCENT = 60,    /* of the room: the rest is for the program's code, threads and buffers */
    FULLEST_PERCENT = 80, /* of a heap: with more of it in use, a collector does little but collect */
};

/* "Try -m 90M, or keep the setting and ask for --mem=850M." */
static const char *remedy_for(const struct report *report, const struct heap_flag *flag, uint64_t bytes,
                              bool is_one_of_several)
{
    const char *lower = heap_flag_set_to(flag, bytes),
               *mem = report->advice.evidence == EVIDENCE_SETTING
                          ? intern_text(format_mem_option(report->advice.mem_bytes).text)
                          : NULL;
    if (!lower)
        return mem ? intern_format("Ask for --mem=%s.", mem) : "Ask for more memory.";
    return intern_format(
        "Try %s%s%s%s.", lower, flag->variable ? " there" : "", is_one_of_several ? " and lower the others alike" : "",
        mem ? intern_format(", or keep the setting%s and ask for --mem=%s", is_one_of_several ? "s" : "", mem) : "");
}

/* A smaller heap is a cure only if the data fits in it. */
static const char *remedy_for_one(const struct report *report, const struct oversized_heap *heap,
                                  const struct heap_flag *flag, uint64_t bytes)
{
    const struct heap_record *last = survivors_until(&report->facts, heap->process->pid, report->ledger.time_us);
    if (!last)
        return remedy_for(report, flag, bytes, false);
    bool fits = last->kept_bytes < percent_of(bytes, FULLEST_PERCENT);
    return intern_format("Its last full collection left %s in use%s. %s", SIZE(last->kept_bytes),
                         fits ? "" : ", so a heap that fits the limit would be too small",
                         remedy_for(report, flag, fits ? bytes : 0, false));
}

static const char *setting_of(const struct report *report, const struct process *process, const struct heap_flag *flag)
{
    if (!flag->text && !heap_percent_of_limit(process, &report->facts))
        return intern_format("%s, which does not see the limit,", process_program(process));
    if (!flag->text)
        return intern_format("%s, with its %" PRIu64 "%% of the limit,", process_program(process),
                             heap_percent_of_limit(process, &report->facts));
    return intern_format("%s %s%s%s%s%s", process_program(process), flag->text,
                         flag->is_default ? " (its default)" : "", heap_flag_place(flag),
                         flag->copies > 1 ? intern_format(" in each of %" PRIu64 " threads", flag->copies) : "",
                         flag->overridden ? intern_format("%s,", heap_flag_rivals(flag)) : heap_flag_rivals(flag));
}

/* Each is lowered by the same factor. */
static const char *message_for_several(const struct report *report, const struct oversized_heap *heap,
                                       const struct heap_flag *flag)
{
    uint64_t own_bytes = heap_allowed_bytes(report, heap->process),
             fitting_bytes = percent_of(min_u64(heap->room_bytes, heap->bytes), HEAP_PERCENT);
    return intern_format(
        "%" PRIu64 " programs that ran side by side may take %s together, and they share the %s limit. "
        "Of those, %s may take %s. %s",
        heap->count, SIZE(heap->bytes), SIZE(report->limit.bytes), setting_of(report, heap->process, flag),
        SIZE(own_bytes),
        remedy_for(report, flag, scale(own_bytes, fitting_bytes, heap->bytes) / max_u64(flag->copies, 1), true));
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
            setting_of(report, heap->process, &flag), SIZE(heap->bytes), limit,
            remedy_for_one(report, heap, &flag,
                           min_u64(fitting_bytes, percent_of(heap->bytes, HEAP_PERCENT)) / flag.copies));
    case HEAP_FROM_SEVERAL:
    case HEAP_FROM_SEVERAL_SHARES:
        return message_for_several(report, heap, &flag);
    case HEAP_FROM_PERCENTAGE: /* such a heap grows with the limit, so more memory is no cure */
        return intern_format(
            "java -XX:MaxRAMPercentage=%s leaves no room under the %s limit for the rest of the job. Try "
            "%s, and raise that and --mem together if Java then runs out of heap.",
            heap_java_percentage(heap->process), limit, heap_flag_for(heap->process, fitting_bytes));
    default:
        if (!heap_follows_node(heap->process, &report->facts))
            return intern_format("%s may take %s for its heap, which leaves no room under the %s limit. %s",
                                 process_program(heap->process), SIZE(heap->bytes), limit,
                                 remedy_for_one(report, heap, &flag, fitting_bytes));
        return intern_format(
            "%s may take %s, a size that it takes from the node's %s of RAM and not from the %s limit%s. %s",
            process_program(heap->process), SIZE(heap->bytes), SIZE(report->facts.header.node_ram_bytes), limit,
            heap_flag_rivals(&flag), remedy_for_one(report, heap, &flag, fitting_bytes));
    }
}

void find_runtime_heap(const struct report *report, finding_list *found)
{
    struct oversized_heap heap = oversized_heap_find(report);
    if (heap.process)
        finding_add(found, FINDING_RUNTIME_HEAP, FINDING_RANK_SETUP, 0, "%s", message_for(report, &heap));
}
