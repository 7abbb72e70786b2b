#include "findings/findings.h"

void find_shared_memory(struct report *report)
{
    uint64_t bytes = large_share_bytes(report, KIND_SHARED_MEMORY, 20);
    if (!bytes)
        return;
    const struct holder *row = ledger_largest(&report->ledger, KIND_SHARED_MEMORY);
    const char *name = holder_label(row),
               *remedy = "Share less at a time, and release each segment when it is no longer needed.";
    if (strstr(name, "/torch_") && report->growth.is_found && row_key(row) == row_key(&report->growth.row))
        remedy = "These are tensors shared between processes, such as a DataLoader's batches, and they pile up: see "
                 "steady-growth.";
    else if (strstr(name, "/torch_"))
        remedy = "These are tensors shared between processes, such as batches that a DataLoader has prepared: lower "
                 "num_workers, prefetch_factor or the batch size.";
    else if (name[0] == '/' && !row->stack)
        remedy = "Files there live in RAM until they are deleted and closed: put them on a disk, for instance by "
                 "setting TMPDIR.";
    finding_add(
        report, "shared-memory", FINDING_RANK_CAUSE, bytes,
        "%s is shared memory, which counts against the limit and cannot be dropped like cache; %s of it is %s. %s",
        describe_share(report, bytes), row->resident_bytes > bytes / 20 * 19 ? "nearly all" : SIZE(row->resident_bytes),
        name, remedy);
}
