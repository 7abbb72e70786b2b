#include "findings/findings.h"

void find_allocator_retention(struct report *report)
{
    uint64_t bytes = large_share_bytes(report, KIND_ALLOCATOR_FREE, 20), threads = 0;
    if (!bytes)
        return;
    FOR_EACH (row, &report->ledger.rows)
        threads += row->kind == KIND_THREAD_STACKS ? row->blocks / max_u64(row->processes, 1) : 0;
    finding_add(report, "allocator-retention", FINDING_RANK_CAUSE, bytes,
                "%s has been freed, but malloc keeps it between blocks that are still in use. %s",
                describe_share(report, bytes),
                threads > 4
                    ? "Each thread keeps its own: try MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072."
                    : "Try MALLOC_MMAP_THRESHOLD_=131072, or call malloc_trim(0) after freeing many small blocks.");
}
