#include "recorder/control/monitor.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/control/pacing.h"
#include "recorder/ingest/events.h"
#include "recorder/ingest/sites.h"
#include "recorder/linux/cgroup.h"
#include "recorder/measure/snapshot.h"
#include "recorder/measure/untraced.h"
#include "recorder/output/trace.h"

#define FIRST_POLL_US (5 * MILLISECOND_US)
#define STALL_US (500 * MILLISECOND_US)
#define CHORES_EVERY_US SECOND_US
#define TOTALS_US (600 * SECOND_US)
#define QUICK_FLUSH_US (100 * MILLISECOND_US)

static struct pacing pacing;
static struct thresholds thresholds;
static uint64_t heartbeat_ns;
static uint64_t what_if_bytes, ceiling_bytes;
static uint64_t not_own_bytes; /* the cgroup's figure less the job's own, at the last snapshot */
static uint64_t next_poll_us, flushed_us, skipped_records;
static uint64_t kills, kill_us;
static bool has_news; /* written, not yet flushed, and worth having if the recorder is killed */

void monitor_start(uint64_t what_if, uint64_t ceiling)
{
    pacing = pacing_new();
    what_if_bytes = what_if;
    ceiling_bytes = ceiling;
    snapshot_start();
    monitor_write_reading();
    thresholds = pacing_thresholds(&pacing);
    heartbeat_ns = now_ns();
    next_poll_us = trace_now_us() + FIRST_POLL_US;
}

static void flush(void)
{
    trace_flush();
    flushed_us = trace_now_us();
    has_news = false;
}

void monitor_check_kills(void)
{
    struct kill_record kill;
    if (!cgroup_has_new_kills(&kill))
        return;
    kill.time_us = kill_us = trace_now_us();
    kills += kill.kills;
    PROCESS_FOR_EACH (process) {
        events_drain(process, process->is_gone);
        struct process_stat stat;
        if (!process->has_exited && (process->is_gone || !read_process_stat(process->visible_thread, &stat) ||
                                     stat.is_exiting || stat.is_killed))
            trace_note(process->id, NOTE_DYING, 0, NULL);
    }
    snapshot_write_late_blocks(true);
    trace_write(RECORD_KILL, &kill);
    flush();
}

void monitor_check_sudden_end(void)
{
    monitor_check_kills();
    if (pacing_is_above_snapshots(&pacing))
        snapshot_write_late_blocks(true);
}

/* The job's own memory costs a read for each process, so beside a cgroup it is only estimated between snapshots. */
static bool take_reading(struct reading_record *reading, bool after_snapshot)
{
    *reading = (struct reading_record){0};
    enum cgroup_result result = cgroup_read(reading);
    if (result == CGROUP_UNSTEADY)
        return false;
    struct gauge *own = &pacing.gauges[GAUGE_OWN];
    pacing.gauges[GAUGE_CGROUP].limit_bytes = cgroup_limit_bytes();
    own->limit_bytes = what_if_bytes ? what_if_bytes : result == CGROUP_READ ? 0 : ceiling_bytes;
    own->is_what_if = true;
    if (after_snapshot || own->limit_bytes) {
        reading->own_bytes = snapshot_own_bytes(!after_snapshot);
        not_own_bytes = excess(reading->used_bytes, reading->own_bytes);
        own->doubt_bytes = after_snapshot ? 0 : snapshot_own_doubt_bytes();
    } else {
        reading->own_bytes = excess(reading->used_bytes, not_own_bytes);
    }
    reading->time_us = trace_now_us();
    pacing_observe(&pacing, reading->time_us,
                   (uint64_t[]){[GAUGE_CGROUP] = reading->used_bytes, [GAUGE_OWN] = reading->own_bytes});
    return true;
}

static void write_reading(const struct reading_record *reading)
{
    uint64_t position = trace_position();
    trace_write(RECORD_READING, reading);
    pacing_note_written(&pacing, trace_position() - position);
}

void monitor_write_reading(void)
{
    struct reading_record reading;
    if (take_reading(&reading, false))
        write_reading(&reading);
}

/* A victim's memory drains over several readings, so near the limit any fall may be a kill. */
static bool may_be_kill(uint64_t before_bytes, uint64_t after_bytes)
{
    bool was_near_limit = before_bytes > cgroup_limit_bytes() / 10 * 9;
    return excess(before_bytes, after_bytes) > (was_near_limit ? MIB : before_bytes / 16);
}

static void take_snapshot(const struct reading_record *before)
{
    struct reading_record after;
    bool was_moving = pacing.is_moving;
    uint64_t kills_before = kills;
    if (!snapshot_take(before->used_bytes ? before : NULL)) {
        monitor_check_kills();
        return;
    }
    if (!take_reading(&after, true)) {
        after = *before;
        after.time_us = trace_now_us();
    }
    pacing.is_moving |= was_moving;
    if (may_be_kill(before->used_bytes, after.used_bytes))
        monitor_check_kills();
    if (kills != kills_before)
        return;
    uint64_t position = trace_position();
    snapshot_write(&after);
    pacing_note_snapshot(&pacing);
    pacing_note_written(&pacing, trace_position() - position);
    has_news = true;
}

static void look_at_new_processes(void)
{
    PROCESS_FOR_EACH (process) {
        if (process->is_gone || process->has_exited || (process->flags & PROCESS_OUTSIDER))
            continue;
        if (!process->is_cgroup_known)
            cgroup_follow(process->pid);
        process->is_cgroup_known = true;
        untraced_write_note(process);
    }
}

static void do_chores(uint64_t now_us)
{
    static uint64_t kept_us, totals_us;
    if (now_us - kept_us < CHORES_EVERY_US)
        return;
    kept_us = now_us;
    cgroup_reread_limits();
    monitor_check_kills();
    if (skipped_records && !trace_is_congested()) {
        trace_note(0, NOTE_RECORDS_LOST, skipped_records, NULL);
        skipped_records = 0;
    }
    if (now_us - totals_us >= TOTALS_US) {
        sites_write_totals();
        totals_us = now_us;
    }
    flush();
}

void monitor_set_thresholds(struct ring *ring)
{
    atomic_store_explicit(&ring->heartbeat_ns, heartbeat_ns, memory_order_relaxed);
    atomic_store_explicit(&ring->wake_bytes, thresholds.wake_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->urgent_bytes, thresholds.urgent_bytes, memory_order_relaxed);
    atomic_store_explicit(&ring->spike_bytes, thresholds.spike_bytes, memory_order_relaxed);
}

static void publish_thresholds(void)
{
    thresholds = pacing_thresholds(&pacing);
    heartbeat_ns = now_ns();
    PROCESS_FOR_EACH (process) {
        if (process->reader.ring) {
            monitor_set_thresholds(process->reader.ring);
            atomic_store_explicit(&process->reader.ring->grown_bytes, 0, memory_order_relaxed);
        }
    }
}

static void poll_job(enum poll_cause cause)
{
    static uint64_t cpu_ns; /* the time between polls, spent on rings and sockets, is charged too */
    look_at_new_processes();
    struct reading_record reading;
    uint64_t previous_bytes = pacing.gauges[GAUGE_CGROUP].bytes, started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t previous_own_bytes = pacing.gauges[GAUGE_OWN].bytes;
    bool is_steady = take_reading(&reading, false), wants_snapshot = is_steady && pacing_wants_snapshot(&pacing, cause);
    bool wants_reading = is_steady && (cause == POLL_URGENT || pacing_wants_reading_written(&pacing));
    if (is_steady && may_be_kill(previous_bytes, reading.used_bytes))
        monitor_check_kills();
    if (trace_is_congested()) {
        skipped_records += wants_snapshot || wants_reading;
    } else {
        /* A process that a signal ends loses its memory some time before its end is noticed. */
        if (is_steady && reading.own_bytes < previous_own_bytes / 2 && pacing_is_above_snapshots(&pacing) &&
            pacing.gauges[GAUGE_OWN].limit_bytes)
            snapshot_write_late_blocks(true);
        /* Releases are written at once, so the blocks that took their place must be too. */
        if (wants_reading && pacing_is_at_new_peak(&pacing) && pacing_is_above_snapshots(&pacing))
            snapshot_write_late_blocks(false);
        /* Another job's shared memory must not become this one's peak. */
        if (wants_reading &&
            !(wants_snapshot && pacing.gauges[GAUGE_OWN].limit_bytes && snapshot_guesses_shared_memory()))
            write_reading(&reading);
        if (wants_snapshot)
            take_snapshot(&reading);
    }
    do_chores(trace_now_us());
    publish_thresholds();

    uint64_t ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cost_ns = ended_ns - started_ns + min_u64(started_ns - cpu_ns, 20 * MICROSECOND_NS);
    uint64_t interval_us = pacing_finish_poll(&pacing, cost_ns / MICROSECOND_NS, wants_snapshot, cause);
    cpu_ns = ended_ns;
    next_poll_us = trace_now_us() + (is_steady ? interval_us : MILLISECOND_US);

    /* The recorder can be killed with the job, and then only what is in the file counts. */
    struct monitor_summary summary = monitor_summary();
    bool is_near_limit = summary.peak_bytes > summary.limit_bytes / 2;
    if (has_news && (is_near_limit || trace_now_us() - flushed_us > QUICK_FLUSH_US))
        flush();
}

/* Reads one ring, and says what it calls for. */
static enum poll_cause listen_to(struct process *process)
{
    struct ring *ring = process->reader.ring;
    atomic_store(&ring->doorbell, 0);
    uint32_t asked = ring->asked;
    bool is_asking = asked != process->checkpoint;
    if (!is_asking) {
        events_drain(process, false);
        return ring->grown_bytes >= (int64_t)ring->wake_bytes ? POLL_GROWTH : POLL_DUE;
    }
    events_drain_to_head(process);
    struct process_memory memory;
    if (!process->activity_hash && read_process_memory(process->visible_thread, &memory))
        process_update_memory(process, &memory);
    process->has_checkpoint = true;
    process->checkpoint = asked;
    process->checkpoint_position = 0;
    return process->is_urgent ? POLL_URGENT : POLL_CHECKPOINT;
}

/* Once storage has stalled, nobody waits until it has caught up: or each new process would, for as long as it may. */
static bool is_worth_waiting_for(uint64_t position)
{
    static uint64_t oldest_position, since_us;
    if (trace_has_reached(position))
        return false;
    if (trace_has_reached(oldest_position)) {
        oldest_position = position;
        since_us = trace_now_us();
    }
    return trace_now_us() - since_us < STALL_US;
}

static void answer_checkpoint(struct process *process)
{
    if (process->is_urgent && !process->checkpoint_position)
        process->checkpoint_position = trace_flush();
    if (is_worth_waiting_for(process->checkpoint_position))
        return;
    process->has_checkpoint = process->is_urgent = false;
    process->reader.ring->answered = process->checkpoint;
    syscall(SYS_futex, &process->reader.ring->answered, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

uint64_t monitor_run(void)
{
    enum poll_cause cause = POLL_DUE;
    PROCESS_FOR_EACH (process) {
        enum poll_cause own_cause = process->reader.ring ? listen_to(process) : POLL_DUE;
        cause = own_cause > cause ? own_cause : cause;
    }
    if (cause != POLL_DUE || trace_now_us() >= next_poll_us)
        poll_job(cause);
    PROCESS_FOR_EACH (process)
        if (process->has_checkpoint)
            answer_checkpoint(process);
    return excess(next_poll_us, trace_now_us());
}

struct monitor_summary monitor_summary(void)
{
    const struct gauge *cgroup = &pacing.gauges[GAUGE_CGROUP], *own = &pacing.gauges[GAUGE_OWN];
    bool is_cgroup = cgroup->limit_bytes && !(what_if_bytes && what_if_bytes < cgroup->limit_bytes);
    const struct gauge *gauge = is_cgroup ? cgroup : own;
    return (struct monitor_summary){
        gauge->bytes, gauge->written_peak_bytes, gauge->limit_bytes, !is_cgroup && what_if_bytes, is_cgroup, kills,
        kill_us};
}
