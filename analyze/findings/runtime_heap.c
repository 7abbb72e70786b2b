#include "findings/finders.h"

#include "explain/heap_fit.h"
#include "run/heap_flags.h"

enum { HEAP_PERCENT = 60 }; /* of the room: the rest is for the program's code, threads and buffers */

static const char *flag_sentence(const struct report *report, const struct oversized_heap *heap, uint64_t room_bytes)
{
    struct heap_flag flag = heap_flag_of(heap->process, report->facts.header.node_ram_bytes);
    uint64_t fitting_mib = percent_of(min_u64(room_bytes, heap->bytes), HEAP_PERCENT) / flag.copies / MIB;
    const char *or_ask = report->advice.evidence == EVIDENCE_SETTING
                             ? intern_format(", or keep the setting and ask for --mem=%s",
                                             format_mem_option(report->advice.mem_bytes).text)
                             : "";
    return intern_format("%s %s%s%s may take %s, which leaves no room under the %s limit for the rest of the job. Try "
                         "%s%s%s%s.",
                         process_program(heap->process), flag.text, heap_flag_place(&flag),
                         flag.copies > 1 ? intern_format(" in each of %" PRIu64 " threads", flag.copies) : "",
                         SIZE(heap->bytes), SIZE(report->limit.bytes), flag.name,
                         flag.takes_bare_mib ? intern_format("%" PRIu64, fitting_mib)
                                             : format_mem_option(fitting_mib * MIB).text,
                         flag.variable ? " there" : "", or_ask);
}

void find_runtime_heap(const struct report *report, finding_list *found)
{
    struct oversized_heap heap = oversized_heap_find(report);
    if (!heap.process)
        return;
    uint64_t room_bytes = heap_room_bytes(report, heap.process);
    struct short_text fitting = format_mem_option(percent_of(room_bytes, HEAP_PERCENT) / MIB * MIB);
    if (heap.origin == HEAP_FROM_FLAG)
        finding_add(found, FINDING_RUNTIME_HEAP, FINDING_RANK_SETUP, 0, "%s", flag_sentence(report, &heap, room_bytes));
    else if (heap.origin == HEAP_FROM_PERCENTAGE) /* such a heap grows with the limit, so more memory is no cure */
        finding_add(found, FINDING_RUNTIME_HEAP, FINDING_RANK_SETUP, 0,
                    "java -XX:MaxRAMPercentage=%s leaves no room under the %s limit for the rest of the job. Try "
                    "-Xmx%s, and raise that and --mem together if Java then runs out of heap.",
                    heap_java_percentage(heap.process), SIZE(report->limit.bytes), fitting.text);
    else
        finding_add(
            found, FINDING_RUNTIME_HEAP, FINDING_RANK_SETUP, 0,
            "%s set aside %s, a size that it takes from the node's %s of RAM and not from the %s limit. Try %s%s.",
            process_program(heap.process), SIZE(heap.bytes), SIZE(report->facts.header.node_ram_bytes),
            SIZE(report->limit.bytes), heap_default_flag(heap.process), fitting.text);
}
