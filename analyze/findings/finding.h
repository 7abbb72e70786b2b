/* A finding is one diagnosis: its evidence in figures, and one remedy. docs/findings.md takes the user from each to
 * its cure. */
#pragma once

#include <inttypes.h>

#include "base/intern.h"
#include "explain/report.h"
#include "memtrace/units.h"

#define WORTH_SAVING_BYTES (100 * MIB) /* a smaller saving starts no job sooner */

/* The share of the job's memory from which one kind of it is a cause. The kernel's and copies are pure overhead. */
enum { CAUSE_PERCENT = 20, OVERHEAD_CAUSE_PERCENT = 15 };

/* Of two findings with the same rank and size, the one that stands earlier here comes first. */
enum finding_id {
    FINDING_SCHEDULER_KILL,
    FINDING_NODE_OOM,
    FINDING_THROTTLED,
    FINDING_REFUSED_ALLOCATION,
    FINDING_HEAP_FULL,
    FINDING_OWN_LIMIT,
    FINDING_REPORTED_SHORTAGE,
    FINDING_GPU_MEMORY,
    FINDING_MAP_COUNT,
    FINDING_THREAD_REFUSED,
    FINDING_STACK_OVERFLOW,
    FINDING_LIMIT_OUT_OF_SIGHT,
    FINDING_STALLED,
    FINDING_NOT_MEMORY,
    FINDING_STOPPED_FROM_OUTSIDE,
    FINDING_FAILED_ELSEWHERE,
    FINDING_NEAR_LIMIT,
    FINDING_IGNORED_SBATCH,
    FINDING_LIMIT_MISMATCH,
    FINDING_RUNTIME_HEAP,
    FINDING_STEADY_GROWTH,
    FINDING_MANY_WORKERS,
    FINDING_COPY_ON_WRITE,
    FINDING_SHARED_MEMORY,
    FINDING_PINNING_FAILED,
    FINDING_PINNED_MEMORY,
    FINDING_ALLOCATOR_RETENTION,
    FINDING_DIRTY_CACHE,
    FINDING_KERNEL_MEMORY,
    FINDING_UNTRACED,
    FINDING_OVER_REQUESTED,
    FINDING_CACHE_NOT_USAGE,
    FINDING_POLLING_MISSED_PEAK,
    FINDING_HEAP_FOLLOWS_LIMIT
};

/* Most important first. Within a rank, the finding about more memory comes first. */
enum finding_rank {
    FINDING_RANK_VERDICT, /* corrects what the job's end seems to say */
    FINDING_RANK_SETUP,   /* a mistake without which the rest would not matter */
    FINDING_RANK_CAUSE,
    FINDING_RANK_CONTEXT,
};

struct finding {
    enum finding_id id;
    enum finding_rank rank;
    uint64_t bytes; /* how much memory it is about */
    const char *message;
};

typedef VECTOR(struct finding) finding_list; /* most important first */

/* As users and scripts know it: "steady-growth". */
const char *finding_name(enum finding_id id);

PRINTF_LIKE(5)
void finding_add(finding_list *found, enum finding_id id, enum finding_rank rank, uint64_t bytes, const char *format,
                 ...);

/* The first with that id, or NULL. */
const struct finding *finding_with(const finding_list *found, enum finding_id id);

/* The bytes of this kind in the report's ledger, if they are at least this share of it and no trifle; else 0. */
uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent);

/* Interned: "180 MiB (70% of the job's memory)". */
const char *describe_share(const struct report *report, uint64_t bytes);

/* Interned: "nearly all", or the part's size. */
const char *describe_part(uint64_t part_bytes, uint64_t whole_bytes);
