/* A finding is one diagnosis: its evidence in figures, and one remedy. Each file here looks for one, and
 * docs/findings.md takes the user from each to its cure. */
#pragma once

#include <inttypes.h>

#include "base/intern.h"
#include "explain/report.h"
#include "memtrace/units.h"

/* Most important first. Within a rank, the finding about more memory comes first. */
enum finding_rank {
    FINDING_RANK_VERDICT, /* corrects what the job's end seems to say */
    FINDING_RANK_SETUP,   /* a mistake without which the rest would not matter */
    FINDING_RANK_CAUSE,
    FINDING_RANK_CONTEXT,
};

void findings_collect(struct report *report);

PRINTF_LIKE(5)
void finding_add(struct report *report, const char *id, enum finding_rank rank, uint64_t bytes, const char *format,
                 ...);
bool report_has_finding(const struct report *report, const char *id);

/* The bytes of this kind in the report's ledger, if they are at least this share of it and no trifle; else 0. */
uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent);

/* Interned: "180 MiB (70% of the job's memory)". */
const char *describe_share(const struct report *report, uint64_t bytes);

/* Whether the job hit its limit or came close. */
bool is_pressed(const struct report *report);
bool is_slurm_job(const struct report *report);

void find_allocator_retention(struct report *report);
void find_cache_not_usage(struct report *report);
void find_copy_on_write(struct report *report);
void find_dirty_cache(struct report *report);
void find_heap_follows_limit(struct report *report);
void find_heap_full(struct report *report);
void find_ignored_sbatch(struct report *report);
void find_kernel_memory(struct report *report);
void find_limit_mismatch(struct report *report);
void find_many_workers(struct report *report);
void find_node_oom(struct report *report);
void find_not_memory(struct report *report);
void find_over_requested(struct report *report);
void find_pinned_memory(struct report *report);
void find_polling_missed_peak(struct report *report);
void find_refused_allocation(struct report *report);
void find_runtime_heap(struct report *report);
void find_scheduler_kill(struct report *report);
void find_shared_memory(struct report *report);
void find_steady_growth(struct report *report);
void find_throttled(struct report *report);
void find_untraced(struct report *report);
