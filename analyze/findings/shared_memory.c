#include "findings/finders.h"

void find_shared_memory(const struct report *report, finding_list *found)
{
    uint64_t bytes = large_share_bytes(report, KIND_SHARED_MEMORY, CAUSE_PERCENT);
    if (!bytes)
        return;
    const struct holder *row = ledger_largest(&report->ledger, KIND_SHARED_MEMORY);
    const char *name = holder_label(row),
               *remedy = "Share less at a time, and release each segment when it is no longer needed.";
    if (row->subject == SUBJECT_TENSORS && report->growth.is_found && row_key(row) == row_key(&report->growth.row))
        remedy = "These are tensors shared between processes, such as a DataLoader's batches, and they pile up: see "
                 "steady-growth.";
    else if (row->subject == SUBJECT_TENSORS)
        remedy = "These are tensors shared between processes, such as batches that a DataLoader has prepared: lower "
                 "num_workers, prefetch_factor or the batch size.";
    else if (row->subject == SUBJECT_FILE && !row->stack)
        remedy = "Files there live in RAM until they are deleted and closed: put them on a disk, for instance by "
                 "setting TMPDIR.";
    finding_add(
        found, FINDING_SHARED_MEMORY, FINDING_RANK_CAUSE, bytes,
        "%s is shared memory, which counts against the limit and cannot be dropped like cache; %s of it is %s. %s",
        describe_share(report, bytes), describe_part(row->resident_bytes, bytes), name, remedy);
}
