#include "findings/finders.h"

enum { FEW_THREADS = 4 }; /* with no more, capping the arenas at two saves little */

void find_allocator_retention(const struct report *report, finding_list *found)
{
    uint64_t bytes = large_share_bytes(report, KIND_ALLOCATOR_FREE, CAUSE_PERCENT), threads = 0;
    if (!bytes || !worth_acting_on(report, bytes))
        return;
    FOR_EACH (row, &report->ledger.rows)
        threads += row->kind == KIND_THREAD_STACKS ? row->blocks / max_u64(row->processes, 1) : 0;
    finding_add(found, FINDING_ALLOCATOR_RETENTION, FINDING_RANK_CAUSE, bytes,
                "%s has been freed, but malloc keeps it between blocks that are still in use. %s",
                describe_share(report, bytes),
                threads > FEW_THREADS
                    ? "Each thread keeps its own: try MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072."
                    : "Try MALLOC_MMAP_THRESHOLD_=131072, or call malloc_trim(0) after freeing many small blocks.");
}
