#include "findings/finders.h"

void find_copy_on_write(const struct report *report, finding_list *found)
{
    uint64_t bytes = large_share_bytes(report, KIND_COPY_ON_WRITE, OVERHEAD_CAUSE_PERCENT);
    if (!bytes)
        return;
    struct holder original = *ledger_largest(&report->ledger, KIND_COPY_ON_WRITE);
    original.kind = KIND_HEAP;
    bool is_python = original.stack && frame_is_python(original.stack->lead);
    finding_add(found, FINDING_COPY_ON_WRITE, FINDING_RANK_CAUSE, bytes,
                "%s is copies that forked processes made by writing to their parent's pages, mostly those of %s. %s",
                describe_share(report, bytes), holder_label(&original),
                is_python ? "Python writes to an object even to read it, so keep large collections in a NumPy or Arrow "
                            "array and not in lists or dicts."
                          : "Keep data that the children change in a shared mapping, or fork before it is loaded.");
}
