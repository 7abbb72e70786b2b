#include "findings/collect.h"

#include "findings/finders.h"

/* Everything that does not fit is too big, so that is said only where no other cause says why. */
static void drop_too_big_if_explained(finding_list *found)
{
    const struct finding *too_big = finding_with(found, FINDING_TOO_BIG);
    bool is_explained = false;
    FOR_EACH (other, found) {
        /* What an allocator keeps lies beside the work, so it is the cause only if it is the larger. */
        bool is_beside = other->id == FINDING_ALLOCATOR_RETENTION || other->id == FINDING_POOL_RETENTION;
        is_explained |= too_big && other != too_big && other->rank == FINDING_RANK_CAUSE &&
                        other->id != FINDING_UNTRACED &&
                        other->bytes >= (is_beside ? too_big->bytes : percent_of(too_big->bytes, MOST_PERCENT));
    }
    if (is_explained)
        findings_drop(found, FINDING_TOO_BIG);
}

finding_list findings_collect(const struct report *report)
{
    static finder *const finders[] = {find_allocator_retention, find_cache_not_usage,    find_copy_on_write,
                                      find_dirty_cache,         find_early_signal,       find_heap_follows_limit,
                                      find_heap_full,           find_ignored_sbatch,     find_kernel_memory,
                                      find_limit_mismatch,      find_many_workers,       find_node_oom,
                                      find_not_memory,          find_over_requested,     find_pinned_memory,
                                      find_polling_missed_peak, find_refused_allocation, find_runtime_heap,
                                      find_scheduler_kill,      find_shared_memory,      find_steady_growth,
                                      find_throttled,           find_last_words,         find_map_count,
                                      find_out_of_sight,        find_stack_overflow,     find_stalled,
                                      find_thread_refused,      find_untraced,           find_too_big,
                                      find_table_copies,        find_pool_retention};
    finding_list found = {0};
    for (size_t i = 0; i < LENGTH_OF(finders); i++)
        finders[i](report, &found);
    drop_too_big_if_explained(&found);
    return found;
}
