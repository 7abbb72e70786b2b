#include "findings/finders.h"

void find_copy_on_write(const struct report *report, finding_list *found)
{
    uint64_t bytes = large_share_bytes(report, KIND_COPY_ON_WRITE, OVERHEAD_CAUSE_PERCENT);
    if (!bytes || !worth_acting_on(report, bytes))
        return;
    struct holder original = *ledger_largest(&report->ledger, KIND_COPY_ON_WRITE);
    original.kind = KIND_HEAP;
    struct cure_query query = query_about(report, FINDING_COPY_ON_WRITE, &original);
    query.facts[0] = original.stack && frame_is_python(original.stack->lead) ? "python" : NULL;
    const char *diagnosis =
        intern_format("%s is copies that forked processes made by writing to their parent's pages, mostly those of %s.",
                      describe_share(report, bytes), holder_label(&original));
    finding_add_cured(
        found, (struct finding){FINDING_COPY_ON_WRITE, FINDING_RANK_CAUSE, bytes, .message = diagnosis},
        cure_find(&query, "Keep data that the children change in a shared mapping, or fork before it is loaded."));
}
