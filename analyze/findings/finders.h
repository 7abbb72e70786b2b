/* Each file here looks for one finding. A finder is a pure function of the report: it sees no other finder's results.
 */
#pragma once

#include "findings/finding.h"

typedef void finder(const struct report *report, finding_list *found);

finder find_allocator_retention, find_cache_not_usage, find_copy_on_write, find_dirty_cache, find_early_signal,
    find_heap_follows_limit, find_heap_full, find_ignored_sbatch, find_kernel_memory, find_limit_mismatch,
    find_many_workers, find_node_oom, find_not_memory, find_over_requested, find_pinned_memory,
    find_polling_missed_peak, find_refused_allocation, find_runtime_heap, find_scheduler_kill, find_shared_memory,
    find_steady_growth, find_throttled, find_last_words, find_map_count, find_out_of_sight, find_stack_overflow,
    find_stalled, find_thread_refused, find_untraced, find_too_big, find_table_copies, find_pool_retention;
