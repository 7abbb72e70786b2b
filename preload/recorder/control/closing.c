#include "recorder/control/closing.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BUSY_POLL_US (2 * MILLISECOND_US) /* nothing tells of a report's end */
#define STORAGE_WAIT_US (5 * SECOND_US)   /* as under the launcher */

void closing_start(struct closing *closing, struct announcer *announcer)
{
    closing->announcer = announcer;
    closing->keeping = keeping_new(getenv(ENV_KEEP), &announcer->setting_warning);
}

void closing_prepare(struct closing *closing)
{
    struct announcer *announcer = closing->announcer;
    if (!announcer->clients->any_unattended)
        return;
    job_stderr_remember(&announcer->stream, announcer->monitor->processes);
    kill_watch_prepare(announcer->watch, &announcer->stream, !clients_count_launchers(announcer->clients));
}

static bool is_waiting_at_exit(const struct process *process)
{
    return process->is_unattended && process->end.has_exited && !process->end.is_released && process->reader.ring;
}

static void begin(struct closing *closing)
{
    closing->since_us = closing->since_us ? closing->since_us : trace_now_us(closing->announcer->trace) + 1;
    closing->last_position = 0;
}

static void note_command_end(struct closing *closing, const struct process *process)
{
    keeping_note_end(&closing->keeping, process->started_us, trace_now_us(closing->announcer->trace),
                     process->end.has_exited ? process->end.exit_code : -1);
    begin(closing);
}

void closing_note_end(struct closing *closing, const struct process *process)
{
    if (process->is_unattended && !process->end.is_noted)
        note_command_end(closing, process);
    else if (process->is_unattended) /* its memory and its threads are no longer in the way of the names */
        begin(closing);
}

/* Returns whether any command is still running. */
static bool note_exits(struct closing *closing, struct monitor *monitor)
{
    bool is_running = false, has_exit = false;
    PROCESS_FOR_EACH (process, monitor->processes) {
        is_running |= process->is_unattended && !process->end.has_exited;
        if (process->is_unattended && process->end.has_exited && !process->end.is_noted) {
            has_exit = process->end.is_noted = true;
            note_command_end(closing, process);
        }
    }
    if (has_exit) /* a shell ends the moment that it hears of its child's death */
        monitor_check_kills(monitor);
    if (monitor->kills != closing->kills) {
        closing->kills = monitor->kills;
        begin(closing);
    }
    return is_running;
}

static void release_exits(struct processes *processes)
{
    PROCESS_FOR_EACH (process, processes) {
        if (is_waiting_at_exit(process)) {
            process->end.is_released = true;
            process->reader.ring->is_held = false;
            syscall(SYS_futex, &process->reader.ring->is_held, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
        }
    }
}

/* A trace that was asked for with memtrace, or that a warning has pointed to, is kept. */
static bool decide_on_file(struct closing *closing, bool is_running)
{
    const struct announcer *announcer = closing->announcer;
    struct monitor_summary summary = monitor_summary(announcer->monitor);
    closing->keeping.is_choosy &= !announcer->clients->joined_launchers && !announcer->told.headroom;
    bool is_wanted = keeping_wants_file(&closing->keeping, &summary, is_running, trace_position(announcer->trace),
                                        trace_now_us(announcer->trace));
    trace_want_file(announcer->trace, is_wanted);
    return is_wanted;
}

/* Once it has, nobody waits until it has caught up. */
static bool has_storage_stalled(struct closing *closing, struct trace *trace)
{
    if (trace_has_reached(trace, closing->awaited_position) && trace_is_in_place(trace)) {
        closing->awaited_position = trace_flush(trace);
        closing->awaited_us = trace_now_us(trace);
    }
    return trace_failure(trace) || trace_now_us(trace) - closing->awaited_us > STORAGE_WAIT_US;
}

/* Its other threads run on while it waits, and may trip over what its destructors have taken down. */
static bool is_any_threaded_exit_waiting(const struct processes *processes)
{
    struct process_stat stat;
    PROCESS_FOR_EACH (process, processes)
        if (is_waiting_at_exit(process) && read_process_stat(process->pid, &stat) && stat.threads > 1)
            return true;
    return false;
}

/* The verdict and the names are made one after the other, to take less of the job's memory. */
static bool has_more_to_do(struct closing *closing, bool is_wanted)
{
    struct monitor *monitor = closing->announcer->monitor;
    if (trace_now_us(monitor->trace) > closing->since_us + LONGEST_HOLD_NS / MICROSECOND_NS ||
        has_storage_stalled(closing, monitor->trace))
        return false;
    if (announcer_owes_verdict(closing->announcer))
        return true;
    if (!closing->last_position && is_wanted && !is_any_threaded_exit_waiting(monitor->processes) &&
        names_run(&closing->names, monitor, NAMING_AT_END))
        return true;
    names_finish(&closing->names, monitor->trace);
    closing->last_position = closing->last_position ? closing->last_position : trace_flush(monitor->trace);
    return !trace_has_reached(monitor->trace, closing->last_position) || !trace_is_in_place(monitor->trace);
}

uint64_t closing_run(struct closing *closing)
{
    struct announcer *announcer = closing->announcer;
    struct monitor *monitor = announcer->monitor;
    if (!announcer->clients->any_unattended)
        return UINT64_MAX;
    bool is_running = note_exits(closing, monitor), is_wanted = decide_on_file(closing, is_running);
    uint64_t now_us = trace_now_us(monitor->trace);
    if (!closing->since_us) {
        if ((is_wanted && !trace_failure(monitor->trace)) || closing->names.report)
            names_run(&closing->names, monitor, NAMING_MIDWAY);
    } else if (!has_more_to_do(closing, is_wanted)) {
        if (announcer_owes_verdict(announcer) || trace_failure(monitor->trace))
            kill_watch_give_up(announcer->watch);
        names_finish(&closing->names, monitor->trace);
        closing->since_us = closing->last_position = 0;
        release_exits(monitor->processes);
    } else if (closing->names.report && !is_running) { /* or the report's memory would become the job's peak */
        monitor->next_poll_us = max_u64(monitor->next_poll_us, now_us + 2 * BUSY_POLL_US);
        PROCESS_FOR_EACH (process, monitor->processes)
            if (is_waiting_at_exit(process))
                process->reader.ring->heartbeat_ns = now_ns();
    }
    if (!closing->since_us)
        kill_watch_release(announcer->watch);
    return closing_is_busy(closing) ? BUSY_POLL_US : UINT64_MAX;
}

bool closing_is_busy(const struct closing *closing)
{
    return closing->since_us || closing->names.report || kill_watch_is_holding(closing->announcer->watch);
}
