#include "findings/findings.h"

#include <stdarg.h>
#include <stdio.h>

#define TRIFLE_BYTES (16 * MIB)

void findings_collect(struct report *report)
{
    /* One that rules out another comes before it. */
    static void (*const finders[])(struct report *) = {
        find_scheduler_kill,      find_node_oom,           find_throttled,           find_refused_allocation,
        find_heap_full,           find_not_memory,         find_ignored_sbatch,      find_limit_mismatch,
        find_runtime_heap,        find_steady_growth,      find_many_workers,        find_copy_on_write,
        find_shared_memory,       find_pinned_memory,      find_allocator_retention, find_dirty_cache,
        find_kernel_memory,       find_untraced,           find_over_requested,      find_cache_not_usage,
        find_polling_missed_peak, find_heap_follows_limit,
    };
    for (size_t i = 0; i < LENGTH_OF(finders); i++)
        finders[i](report);
}

void finding_add(struct report *report, const char *id, enum finding_rank rank, uint64_t bytes, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct finding finding = {id, intern_text(message), rank, bytes}, *at = vector_push(&report->findings, finding);
    for (; at > report->findings.items && (at[-1].rank > rank || (at[-1].rank == rank && at[-1].bytes < bytes)); at--)
        at[0] = at[-1];
    *at = finding;
}

bool report_has_finding(const struct report *report, const char *id)
{
    FOR_EACH (finding, &report->findings)
        if (strcmp(finding->id, id) == 0)
            return true;
    return false;
}

uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent)
{
    uint64_t bytes = ledger_kind_bytes(&report->ledger, kind);
    return bytes >= max_u64(scale(report->ledger.bytes, least_percent, 100), TRIFLE_BYTES) ? bytes : 0;
}

const char *describe_share(const struct report *report, uint64_t bytes)
{
    return intern_format("%s (%s of the job's memory)", SIZE(bytes), format_percent(bytes, report->ledger.bytes).text);
}

bool is_pressed(const struct report *report)
{
    return report_has_hit_limit(report) || report->peak.bytes >= report->limit.bytes / 10 * 9;
}

bool is_slurm_job(const struct report *report)
{
    return strcmp(report->facts.job.scheduler, "slurm") == 0;
}
