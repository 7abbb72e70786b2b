#include "findings/finding.h"

enum { NEARLY_ALL_PERCENT = 95 }; /* beyond this, a second figure would only repeat the first */

const char *finding_name(enum finding_id id)
{
    static const char *const names[] = {
        [FINDING_SCHEDULER_KILL] = "scheduler-kill",
        [FINDING_NODE_OOM] = "node-oom",
        [FINDING_THROTTLED] = "throttled",
        [FINDING_REFUSED_ALLOCATION] = "refused-allocation",
        [FINDING_HEAP_FULL] = "heap-full",
        [FINDING_OWN_LIMIT] = "own-limit",
        [FINDING_REPORTED_SHORTAGE] = "reported-shortage",
        [FINDING_GPU_MEMORY] = "gpu-memory",
        [FINDING_MAP_COUNT] = "map-count",
        [FINDING_THREAD_REFUSED] = "thread-refused",
        [FINDING_STACK_OVERFLOW] = "stack-overflow",
        [FINDING_LIMIT_OUT_OF_SIGHT] = "limit-out-of-sight",
        [FINDING_STALLED] = "stalled",
        [FINDING_NOT_MEMORY] = "not-memory",
        [FINDING_STOPPED_FROM_OUTSIDE] = "stopped-from-outside",
        [FINDING_FAILED_ELSEWHERE] = "failed-elsewhere",
        [FINDING_NEAR_LIMIT] = "near-limit",
        [FINDING_IGNORED_SBATCH] = "ignored-sbatch",
        [FINDING_LIMIT_MISMATCH] = "limit-mismatch",
        [FINDING_RUNTIME_HEAP] = "runtime-heap",
        [FINDING_STEADY_GROWTH] = "steady-growth",
        [FINDING_MANY_WORKERS] = "many-workers",
        [FINDING_COPY_ON_WRITE] = "copy-on-write",
        [FINDING_SHARED_MEMORY] = "shared-memory",
        [FINDING_PINNING_FAILED] = "pinning-failed",
        [FINDING_PINNED_MEMORY] = "pinned-memory",
        [FINDING_ALLOCATOR_RETENTION] = "allocator-retention",
        [FINDING_DIRTY_CACHE] = "dirty-cache",
        [FINDING_KERNEL_MEMORY] = "kernel-memory",
        [FINDING_UNTRACED] = "untraced",
        [FINDING_OVER_REQUESTED] = "over-requested",
        [FINDING_CACHE_NOT_USAGE] = "cache-not-usage",
        [FINDING_POLLING_MISSED_PEAK] = "polling-missed-peak",
        [FINDING_HEAP_FOLLOWS_LIMIT] = "heap-follows-limit",
    };
    return names[id];
}

static bool comes_before(const struct finding *first, const struct finding *second)
{
    if (first->rank != second->rank)
        return first->rank < second->rank;
    return first->bytes != second->bytes ? first->bytes > second->bytes : first->id < second->id;
}

void finding_add(finding_list *found, enum finding_id id, enum finding_rank rank, uint64_t bytes, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_text_list(format, arguments);
    va_end(arguments);
    struct finding finding = {.id = id, .rank = rank, .bytes = bytes, .message = intern_text(message)};
    free(message);
    struct finding *at = vector_push(found, finding);
    for (; at > found->items && comes_before(&finding, at - 1); at--)
        at[0] = at[-1];
    *at = finding;
}

const struct finding *finding_with(const finding_list *found, enum finding_id id)
{
    FOR_EACH (finding, found)
        if (finding->id == id)
            return finding;
    return NULL;
}

uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent)
{
    uint64_t bytes = ledger_kind_bytes(&report->ledger, kind);
    return bytes >= max_u64(percent_of(report->ledger.bytes, least_percent), TRIFLE_BYTES) ? bytes : 0;
}

const char *describe_share(const struct report *report, uint64_t bytes)
{
    return intern_format("%s (%s of the job's memory)", SIZE(bytes), format_percent(bytes, report->ledger.bytes).text);
}

const char *describe_part(uint64_t part_bytes, uint64_t whole_bytes)
{
    return part_bytes > percent_of(whole_bytes, NEARLY_ALL_PERCENT) ? "nearly all" : intern_text(SIZE(part_bytes));
}
