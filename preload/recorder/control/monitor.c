#include "recorder/control/monitor.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/ingest/events.h"
#include "recorder/ingest/marks.h"
#include "recorder/job/accounting.h"
#include "recorder/linux/elf_file.h"

#define FIRST_POLL_US (5 * MILLISECOND_US)    /* the command has started by then */
#define RETRY_US MILLISECOND_US               /* after an unsteady reading */
#define STALL_US (500 * MILLISECOND_US)       /* storage that takes longer over one write is not waited for */
#define CHORES_EVERY_US SECOND_US             /* bounds what is lost if the recorder is killed */
#define TOTALS_US (600 * SECOND_US)           /* totals take a record for every busy site, so they are rare */
#define QUICK_FLUSH_US (100 * MILLISECOND_US) /* for snapshots far from the limit; each flush costs a frame */
#define WAKING_NS (20 * MICROSECOND_NS)       /* of the time between polls, what fewer polls would save */
#define NOTABLE_PROCESS_BYTES (16 * MIB)      /* no finding turns on how a smaller one sizes its heap */
#define KILL_FALL_BYTES MIB                   /* near the limit; a smaller fall is noise */

enum {
    NEAR_LIMIT_TENTHS = 9, /* from here a job can reach its limit between two readings */
    KILL_FALL_SHARE = 16,  /* further down, only a fall by this part of the use is worth reading the kill counters */
};

void monitor_start(struct monitor *monitor, struct processes *processes, uint64_t what_if_bytes, uint64_t ceiling_bytes)
{
    monitor->trace = processes->trace;
    monitor->processes = processes;
    monitor->cgroups = cgroups_new();
    cgroup_follow(&monitor->cgroups, processes->watched_pid ? processes->watched_pid : getpid());
    if (!cgroup_counts_kills(&monitor->cgroups))
        trace_note(monitor->trace, 0, NOTE_KILLS_UNCOUNTED, 0, NULL);
    char overcommit[8];
    read_file_at(AT_FDCWD, "/proc/sys/vm/overcommit_memory", overcommit, sizeof overcommit);
    monitor->is_commit_strict = overcommit[0] != '0' && overcommit[0] != '1';
    if (slurm_reads_kernels_peak(&monitor->cgroups))
        trace_note(monitor->trace, 0, NOTE_SCHEDULER_HAS_PEAK, 0, NULL);
    monitor->pacing = pacing_new();
    monitor->what_if_bytes = what_if_bytes;
    monitor->ceiling_bytes = ceiling_bytes;
    snapshots_start(&monitor->snapshots, processes);
    writers_start(&monitor->writers, processes);
    looks_start(&monitor->looks, processes);
    monitor->keepers.looks = &monitor->looks;
    monitor_write_reading(monitor);
    monitor->thresholds = pacing_thresholds(&monitor->pacing);
    monitor->heartbeat_ns = now_ns();
    monitor->next_poll_us = trace_now_us(monitor->trace) + FIRST_POLL_US;
}

static void flush(struct monitor *monitor)
{
    trace_flush(monitor->trace);
    monitor->flushed_us = trace_now_us(monitor->trace);
    monitor->flushed_releases = monitor->processes->records->releases;
    monitor->has_news = false;
}

void monitor_check_kills(struct monitor *monitor)
{
    struct kill_record kill;
    if (!cgroup_has_new_kills(&monitor->cgroups, &kill))
        return;
    kill.time_us = monitor->kill_us = trace_now_us(monitor->trace);
    monitor->kills += kill.kills;
    pacing_note_kill(&monitor->pacing);
    if (monitor->on_kill)
        monitor->on_kill(monitor->on_kill_context);
    PROCESS_FOR_EACH (process, monitor->processes) {
        events_drain(monitor->processes, process, process->end.is_gone);
        marks_write_latest(monitor->processes, process, true);
        struct process_stat stat;
        if (!process->end.has_exited && (process->end.is_gone || !read_process_stat(process->visible_thread, &stat) ||
                                         stat.is_exiting || stat.is_killed))
            trace_note(monitor->trace, process->id, NOTE_DYING, 0, NULL);
    }
    snapshot_write_late_blocks(&monitor->snapshots, true);
    writers_write_last(&monitor->writers);
    trace_write(monitor->trace, RECORD_KILL, &kill);
    flush(monitor);
}

void monitor_add_launcher(struct monitor *monitor, pid_t pid)
{
    untraced_exempt(&monitor->snapshots.untraced, pid);
    if (!monitor->processes->watched_pid)
        cgroup_follow(&monitor->cgroups, pid);
    monitor_write_reading(monitor);
}

void monitor_note_fork(struct monitor *monitor, const struct process *child)
{
    const struct process *parent = process_find(monitor->processes, child->parent_pid);
    if (parent && parent->memory.anonymous_bytes >= monitor->thresholds.urgent_bytes)
        monitor->next_poll_us = min_u64(monitor->next_poll_us, trace_now_us(monitor->trace) + FIRST_POLL_US);
}

void monitor_check_sudden_end(struct monitor *monitor)
{
    monitor_check_kills(monitor);
    bool is_suspect =
        !monitor->kills && !cgroup_counts_kills(&monitor->cgroups) && cgroup_was_just_full(&monitor->cgroups);
    if (is_suspect || pacing_is_above_snapshots(&monitor->pacing)) {
        snapshot_write_late_blocks(&monitor->snapshots, true);
        writers_write_last(&monitor->writers);
    }
    PROCESS_FOR_EACH (process, monitor->processes) {
        if (is_suspect && process->end.is_gone && !process->end.has_exited) {
            trace_note(monitor->trace, process->id, NOTE_ENDED_AT_LIMIT, 0, NULL);
            monitor->has_ended_at_limit |= (process->flags & PROCESS_TRACED) != 0;
        }
    }
}

static void write_limit_if_changed(struct monitor *monitor)
{
    struct limit_record limit = cgroup_limit(&monitor->cgroups);
    if (memcmp(&limit, &monitor->written_limit, sizeof limit) == 0)
        return;
    monitor->written_limit = limit;
    limit.time_us = trace_now_us(monitor->trace);
    trace_write(monitor->trace, RECORD_LIMIT, &limit);
}

/* The job's own memory costs a read for each process, so beside a cgroup it is only estimated between snapshots. */
static bool take_reading(struct monitor *monitor, struct reading_record *reading, bool after_snapshot)
{
    struct pacing *pacing = &monitor->pacing;
    *reading = (struct reading_record){0};
    monitor->cgroups.pinned_cache_bytes = snapshot_pinned_file_bytes(&monitor->snapshots);
    monitor->cgroups.own_kernel_bytes = processes_kernel_bytes(monitor->processes);
    enum cgroup_result result = cgroup_read(&monitor->cgroups, reading);
    if (result != CGROUP_NO_LIMIT)
        write_limit_if_changed(monitor);
    if (result == CGROUP_UNSTEADY)
        return false;
    struct gauge *own = &pacing->gauges[GAUGE_OWN];
    pacing->gauges[GAUGE_CGROUP].limit_bytes = cgroup_limit_bytes(&monitor->cgroups);
    uint64_t ceiling_bytes = result == CGROUP_READ ? 0 : monitor->ceiling_bytes;
    own->limit_bytes = monitor->what_if_bytes ? monitor->what_if_bytes : ceiling_bytes;
    own->is_what_if = true;
    if (after_snapshot || own->limit_bytes) {
        reading->own_bytes = snapshot_own_bytes(&monitor->snapshots, !after_snapshot);
        monitor->not_own_bytes = excess(reading->used_bytes, reading->own_bytes);
        own->doubt_bytes = after_snapshot ? 0 : snapshot_own_doubt_bytes(&monitor->snapshots);
    } else {
        reading->own_bytes = excess(reading->used_bytes, monitor->not_own_bytes);
    }
    reading->time_us = trace_now_us(monitor->trace);
    pacing_observe(pacing, reading->time_us,
                   (uint64_t[]){[GAUGE_CGROUP] = reading->used_bytes, [GAUGE_OWN] = reading->own_bytes});
    return true;
}

static void write_reading(struct monitor *monitor, const struct reading_record *reading)
{
    uint64_t position = trace_position(monitor->trace);
    trace_write(monitor->trace, RECORD_READING, reading);
    pacing_note_written(&monitor->pacing, trace_position(monitor->trace) - position);
}

void monitor_write_reading(struct monitor *monitor)
{
    struct reading_record reading;
    if (take_reading(monitor, &reading, false))
        write_reading(monitor, &reading);
}

/* A victim's memory drains over several readings, so near the limit any fall may be a kill. */
static bool may_be_kill(const struct monitor *monitor, uint64_t before_bytes, uint64_t after_bytes)
{
    bool was_near_limit = before_bytes > cgroup_limit_bytes(&monitor->cgroups) / 10 * NEAR_LIMIT_TENTHS;
    return excess(before_bytes, after_bytes) > (was_near_limit ? KILL_FALL_BYTES : before_bytes / KILL_FALL_SHARE);
}

static void take_snapshot(struct monitor *monitor, const struct reading_record *before)
{
    struct reading_record after;
    bool was_moving = monitor->pacing.is_moving;
    uint64_t kills_before = monitor->kills;
    pacing_begin_snapshot(&monitor->pacing);
    if (!snapshot_take(&monitor->snapshots, &monitor->cgroups, before->used_bytes ? before : NULL)) {
        monitor_check_kills(monitor);
        return;
    }
    if (!take_reading(monitor, &after, true)) {
        after = *before;
        after.time_us = trace_now_us(monitor->trace);
    }
    monitor->pacing.is_moving |= was_moving;
    if (may_be_kill(monitor, before->used_bytes, after.used_bytes))
        monitor_check_kills(monitor);
    if (monitor->kills != kills_before)
        return;
    uint64_t position = trace_position(monitor->trace);
    writers_write(&monitor->writers);
    snapshot_write(&monitor->snapshots, &after);
    pacing_note_snapshot(&monitor->pacing);
    pacing_note_written(&monitor->pacing, trace_position(monitor->trace) - position);
    monitor->has_news = true;
}

static void look_if_due(struct monitor *monitor, enum poll_cause cause, bool wants_snapshot)
{
    enum look_scope scope = look_pacing_decide(&monitor->look_pacing, &monitor->pacing, cause, wants_snapshot);
    if (scope == LOOK_NONE)
        return;
    uint64_t position = trace_position(monitor->trace), started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    looks_take(&monitor->looks, scope);
    uint64_t cost_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) / MICROSECOND_NS;
    look_pacing_note(&monitor->look_pacing, &monitor->pacing, scope, cost_us);
    pacing_charge_trace(&monitor->pacing, trace_position(monitor->trace) - position);
    monitor->has_news |= trace_position(monitor->trace) > position && look_pacing_may_be_last(&monitor->pacing);
}

static void look_at_new_processes(struct monitor *monitor)
{
    PROCESS_FOR_EACH (process, monitor->processes) {
        if (process->end.is_gone || process->end.has_exited || (process->flags & PROCESS_OUTSIDER))
            continue;
        if (!process->is_cgroup_known)
            cgroup_follow(&monitor->cgroups, process->pid);
        process->is_cgroup_known = true;
        untraced_write_note(monitor->trace, process);
        monitor->pacing.has_silent_process |= process->memory.may_have_huge_pages;
        if (process->is_described || process->memory.anonymous_bytes < NOTABLE_PROCESS_BYTES)
            continue;
        process->is_described = true;
        bool is_go = elf_is_go_program(process->pid);
        monitor->pacing.has_silent_process |= is_go || !(process->flags & PROCESS_TRACED);
        if (is_go)
            trace_note(monitor->trace, process->id, NOTE_GO, 0, NULL);
        if (cgroup_is_below_limit(&monitor->cgroups, process->pid))
            trace_note(monitor->trace, process->id, NOTE_BELOW_LIMIT, 0, NULL);
    }
}

static void do_chores(struct monitor *monitor, uint64_t now_us)
{
    if (now_us - monitor->chores_us < CHORES_EVERY_US)
        return;
    monitor->chores_us = now_us;
    cgroup_reread_limits(&monitor->cgroups);
    monitor_check_kills(monitor);
    cgroup_next_round(&monitor->cgroups);
    pressure_look(&monitor->pressure, &monitor->cgroups, monitor->processes);
    processes_age_outputs(monitor->processes);
    PROCESS_FOR_EACH (process, monitor->processes)
        if (process->reader.ring && process->reader.ring->head == process->reader.tail)
            marks_write_latest(monitor->processes, process, false);
    if (monitor->skipped_records && !trace_is_congested(monitor->trace)) {
        trace_note(monitor->trace, 0, NOTE_RECORDS_LOST, monitor->skipped_records, NULL);
        monitor->skipped_records = 0;
    }
    if (now_us - monitor->totals_us >= TOTALS_US) {
        sites_write_totals(monitor->processes->sites);
        monitor->totals_us = now_us;
    }
    flush(monitor);
}

void monitor_set_thresholds(const struct monitor *monitor, const struct process *process)
{
    struct ring *ring = process->reader.ring;
    uint64_t gap_bytes = space_wanted_gap_bytes(&process->space, monitor->thresholds.headroom_bytes);
    atomic_store_explicit(&ring->sample_bytes, (uint32_t)gap_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->heartbeat_ns, monitor->heartbeat_ns, memory_order_relaxed);
    atomic_store_explicit(&ring->wake_bytes, monitor->thresholds.wake_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->urgent_bytes, monitor->thresholds.urgent_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->spike_bytes, monitor->thresholds.spike_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->kept_frames, sites_kept_frames(monitor->processes->sites), memory_order_relaxed);
    atomic_store_explicit(&ring->is_commit_strict, monitor->is_commit_strict, memory_order_relaxed);
}

static void publish_thresholds(struct monitor *monitor)
{
    monitor->thresholds = pacing_thresholds(&monitor->pacing);
    monitor->heartbeat_ns = now_ns();
    PROCESS_FOR_EACH (process, monitor->processes) {
        if (process->reader.ring) {
            monitor_set_thresholds(monitor, process);
            atomic_store_explicit(&process->reader.ring->grown_bytes, 0, memory_order_relaxed);
        }
    }
}

static void poll_job(struct monitor *monitor, enum poll_cause cause)
{
    struct pacing *pacing = &monitor->pacing;
    look_at_new_processes(monitor);
    java_watch_poll(&monitor->java, monitor->processes);
    struct reading_record reading;
    uint64_t previous_bytes = pacing->gauges[GAUGE_CGROUP].bytes, started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t previous_own_bytes = pacing->gauges[GAUGE_OWN].bytes;
    if (pacing_take_search(pacing))
        untraced_discover(&monitor->snapshots.untraced, &monitor->cgroups, false);
    bool is_steady = take_reading(monitor, &reading, false),
         wants_snapshot = is_steady && pacing_wants_snapshot(pacing, cause);
    bool wants_reading = is_steady && (cause == POLL_URGENT || pacing_wants_reading_written(pacing));
    if (is_steady)
        pacing_note_requests(
            pacing, monitor->asked_bytes,
            max_u64(excess(reading.used_bytes, previous_bytes), excess(reading.own_bytes, previous_own_bytes)), cause);
    if (is_steady && may_be_kill(monitor, previous_bytes, reading.used_bytes))
        monitor_check_kills(monitor);
    if (trace_is_congested(monitor->trace)) {
        monitor->skipped_records += wants_snapshot || wants_reading;
    } else {
        /* A process that a signal ends loses its memory some time before its end is noticed. */
        if (is_steady && reading.own_bytes < previous_own_bytes / 2 && pacing_is_above_snapshots(pacing) &&
            pacing->gauges[GAUGE_OWN].limit_bytes)
            snapshot_write_late_blocks(&monitor->snapshots, true);
        /* Releases are written at once, so the blocks that took their place must be too. */
        if (wants_reading && pacing_is_at_new_peak(pacing) && pacing_is_above_snapshots(pacing))
            snapshot_write_late_blocks(&monitor->snapshots, false);
        /* Another job's shared memory must not become this one's peak. */
        if (wants_reading && !(wants_snapshot && pacing->gauges[GAUGE_OWN].limit_bytes &&
                               snapshot_guesses_shared_memory(&monitor->snapshots)))
            write_reading(monitor, &reading);
        if (is_steady)
            look_if_due(monitor, cause, wants_snapshot);
        if (wants_snapshot)
            take_snapshot(monitor, &reading);
    }
    do_chores(monitor, trace_now_us(monitor->trace));
    publish_thresholds(monitor);

    uint64_t ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cost_ns = ended_ns - started_ns + min_u64(started_ns - monitor->cpu_ns, WAKING_NS);
    uint64_t interval_us = pacing_finish_poll(pacing, cost_ns / MICROSECOND_NS, wants_snapshot, cause);
    monitor->cpu_ns = ended_ns;
    monitor->next_poll_us = trace_now_us(monitor->trace) + (is_steady ? interval_us : RETRY_US);

    /* The recorder can be killed with the job, and then only what is in the file counts. */
    struct monitor_summary summary = monitor_summary(monitor);
    bool is_past_half = summary.peak_bytes > summary.limit_bytes / 2;
    monitor->has_news |= is_past_half && monitor->processes->records->releases != monitor->flushed_releases;
    if (monitor->has_news && (is_past_half || trace_now_us(monitor->trace) - monitor->flushed_us > QUICK_FLUSH_US))
        flush(monitor);
}

/* Reads one ring, and says what it calls for. */
static enum poll_cause listen_to(struct monitor *monitor, struct process *process)
{
    struct ring *ring = process->reader.ring;
    if (!ring->doorbell && ring->head == process->reader.tail && ring->asked == process->checkpoint.number &&
        !ring->grown_bytes)
        return POLL_DUE;
    atomic_store(&ring->doorbell, 0);
    uint32_t asked = ring->asked;
    bool is_asking = asked != process->checkpoint.number;
    int64_t grown_bytes = ring->grown_bytes;
    monitor->asked_bytes += grown_bytes > 0 ? (uint64_t)grown_bytes : 0;
    if (!is_asking) {
        events_drain(monitor->processes, process, false);
        return ring->grown_bytes >= (int64_t)ring->wake_bytes ? POLL_GROWTH : POLL_DUE;
    }
    events_drain_to_head(monitor->processes, process);
    if (!process->measured.activity_hash)
        process_refresh_memory(process);
    process->checkpoint.is_open = true;
    process->checkpoint.number = asked;
    process->checkpoint.position = 0;
    return process->checkpoint.is_urgent ? POLL_URGENT : POLL_CHECKPOINT;
}

/* Once storage has stalled, nobody waits until it has caught up: or each new process would, for as long as it may. */
static bool is_worth_waiting_for(struct monitor *monitor, uint64_t position)
{
    if (trace_has_reached(monitor->trace, position))
        return false;
    if (trace_has_reached(monitor->trace, monitor->awaited_position)) {
        monitor->awaited_position = position;
        monitor->awaited_since_us = trace_now_us(monitor->trace);
    }
    return trace_now_us(monitor->trace) - monitor->awaited_since_us < STALL_US;
}

static void answer_checkpoint(struct monitor *monitor, struct process *process)
{
    if (process->checkpoint.is_urgent && !process->checkpoint.position)
        process->checkpoint.position = trace_flush(monitor->trace);
    if (is_worth_waiting_for(monitor, process->checkpoint.position))
        return;
    process->checkpoint.is_open = process->checkpoint.is_urgent = false;
    process->reader.ring->answered = process->checkpoint.number;
    syscall(SYS_futex, &process->reader.ring->answered, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void follow_writers(struct monitor *monitor)
{
    struct monitor_summary summary = monitor_summary(monitor);
    writers_run(&monitor->writers, &(struct writers_cue){.peak_bytes = summary.peak_bytes,
                                                         .limit_bytes = summary.limit_bytes,
                                                         .rising_us = monitor->pacing.rising_us,
                                                         .is_moving = monitor->pacing.is_moving});
}

static void look_for_keepers(struct monitor *monitor)
{
    struct monitor_summary summary = monitor_summary(monitor);
    keepers_run(&monitor->keepers,
                &(struct keepers_cue){.used_bytes = summary.used_bytes,
                                      .headroom_bytes = summary.is_enforced
                                                            ? excess(summary.limit_bytes, summary.used_bytes)
                                                            : UINT64_MAX,
                                      .yardstick_bytes = pacing_yardstick_bytes(&monitor->pacing, summary.used_bytes),
                                      .leisure = monitor->pacing.leisure});
}

uint64_t monitor_run(struct monitor *monitor)
{
    enum poll_cause cause = POLL_DUE;
    monitor->asked_bytes = 0;
    PROCESS_FOR_EACH (process, monitor->processes) {
        enum poll_cause own_cause = process->reader.ring ? listen_to(monitor, process) : POLL_DUE;
        cause = own_cause > cause ? own_cause : cause;
    }
    bool polls = cause != POLL_DUE || trace_now_us(monitor->trace) >= monitor->next_poll_us;
    if (polls)
        poll_job(monitor, cause);
    PROCESS_FOR_EACH (process, monitor->processes)
        if (process->checkpoint.is_open)
            answer_checkpoint(monitor, process);
    if (polls)
        follow_writers(monitor);
    if (polls && cause != POLL_URGENT && !trace_is_congested(monitor->trace))
        look_for_keepers(monitor);
    return excess(monitor->next_poll_us, trace_now_us(monitor->trace));
}

struct monitor_summary monitor_summary(const struct monitor *monitor)
{
    const struct gauge *cgroup = &monitor->pacing.gauges[GAUGE_CGROUP], *own = &monitor->pacing.gauges[GAUGE_OWN];
    bool is_cgroup = cgroup->limit_bytes && !(monitor->what_if_bytes && monitor->what_if_bytes < cgroup->limit_bytes);
    const struct gauge *gauge = is_cgroup ? cgroup : own;
    return (struct monitor_summary){.used_bytes = gauge->bytes,
                                    .peak_bytes = gauge->written_peak_bytes,
                                    .limit_bytes = gauge->limit_bytes,
                                    .is_what_if = !is_cgroup && monitor->what_if_bytes,
                                    .is_enforced = is_cgroup,
                                    .may_have_uncounted_kill = monitor->has_ended_at_limit,
                                    .kills = monitor->kills,
                                    .kill_us = monitor->kill_us};
}
