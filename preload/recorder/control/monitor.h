/* Watches the job's memory: takes readings and snapshots, notices kills, and answers the hooks. */
#pragma once

#include "recorder/activity/java.h"
#include "recorder/activity/looks.h"
#include "recorder/control/look_pacing.h"
#include "recorder/keepers/keepers.h"
#include "recorder/measure/pressure.h"
#include "recorder/measure/snapshot.h"
#include "recorder/writers/writers.h"

struct monitor {
    struct trace *trace;
    struct processes *processes;
    struct cgroups cgroups;
    struct limit_record written_limit;
    uint64_t what_if_bytes, ceiling_bytes;
    uint64_t not_own_bytes; /* the cgroup's figure less the job's own, at the last snapshot */
    uint64_t kills, kill_us;
    void (*on_kill)(void *context); /* called as soon as one is seen; or NULL */
    void *on_kill_context;
    bool has_ended_at_limit; /* a process has, where kills are not counted */
    bool is_commit_strict;
    struct pressure pressure;

    /* When to look, and what the hooks were last told. */
    struct pacing pacing;
    struct thresholds thresholds;
    uint64_t heartbeat_ns, next_poll_us, chores_us, totals_us;
    uint64_t asked_bytes; /* by the job since the last poll */
    uint64_t cpu_ns;      /* at the end of the last poll */

    /* How far the trace's storage has come. */
    uint64_t flushed_us, skipped_records;
    uint64_t flushed_releases; /* a block whose release the file lacks would be taken for the one that crossed */
    uint64_t awaited_position, awaited_since_us; /* the oldest that a checkpoint waits for */
    bool has_news; /* written, not yet flushed, and worth having if the recorder is killed */

    struct snapshots snapshots;
    struct writers writers;
    struct look_pacing look_pacing;
    struct looks looks;
    struct keepers keepers;
    struct java_watch java;
};

/* `what_if_bytes` is --limit or 0. `ceiling_bytes` is what the job's own memory is held against without any limit. */
void monitor_start(struct monitor *monitor, struct processes *processes, uint64_t what_if_bytes,
                   uint64_t ceiling_bytes);

/* Reads the rings, and polls if that is due or asked for. Returns the time until it should be called again. */
uint64_t monitor_run(struct monitor *monitor);

/* Gives a new ring the present thresholds. */
void monitor_set_thresholds(const struct monitor *monitor, const struct process *process);

/* Reads the kernel's kill counters. Call it before the end of a process that may be a victim is written. */
void monitor_check_kills(struct monitor *monitor);

/* The same for a process that left no exit mark. A signal may have ended it at a peak that no snapshot has seen. */
void monitor_check_sudden_end(struct monitor *monitor);

/* Counts the launcher as memtrace's own, follows its cgroup, and writes a reading from before its command. */
void monitor_add_launcher(struct monitor *monitor, pid_t pid);

/* Takes and writes a reading now. */
void monitor_write_reading(struct monitor *monitor);

struct monitor_summary {
    uint64_t used_bytes, peak_bytes, limit_bytes;
    bool is_what_if, is_enforced;
    bool may_have_uncounted_kill;
    uint64_t kills, kill_us;
};

struct monitor_summary monitor_summary(const struct monitor *monitor);

/* No hook announces copies. So where they could fill much of the headroom, the next poll comes soon after the fork. */
void monitor_note_fork(struct monitor *monitor, const struct process *child);
