/* memtrace-recorder: one for each job step, node, output name and --limit. A launcher or the first traced process
 * starts it, with its listening socket as descriptor 3 and its settings in the environment. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "memtrace/descriptors.h"
#include "memtrace/linux.h"
#include "memtrace/scheduler.h"
#include "recorder/control/attachment.h"
#include "recorder/control/closing.h"
#include "recorder/control/early_signal.h"
#include "recorder/ingest/events.h"
#include "recorder/ingest/lifecycle.h"
#include "recorder/job/description.h"

#define STRAGGLER_WAIT_US (3 * SECOND_US)        /* for the other ranks of a step, if the first is very short */
#define SLOW_END_CHECK_US (100 * MILLISECOND_US) /* without pidfd, each check reads /proc for every process */
#define END_CHECK_EACH_US 500                    /* and at least this for each, which keeps it to 0.3% of a core */
#define POSSIBLE_HOLDER_BYTES (4 * MIB)          /* a process that stayed smaller makes no difference to a ledger */

#define BATCH_US (8 * MILLISECOND_US) /* a shell's tools begin and end within this, and then cost much less */

enum {
    CROWD_PROCESSES = 3
}; /* so many new ones in each BATCH_US, after twice as many to begin with, are taken in batches */

enum { SIGNALS, WRITES, ALARM, CLIENTS, ENDS, SOURCE_COUNT };

/* Each part may point to those before it. A function that starts one takes it as all zeroes, and leaves its large
 * arrays untouched, as every touched page is charged to the job. */
struct recorder {
    struct trace trace;
    struct sites sites;
    struct block_records records;
    struct processes processes;
    struct monitor monitor;
    struct clients clients;
    struct kill_watch watch;
    struct announcer announcer;
    struct closing closing;
    struct early_signal early_signal;
    struct attachment attachment;
    uint64_t ends_checked_us, busy_us;
    uint64_t crowd_until_us; /* each new process puts this off */
};

static void leave_the_job(void)
{
    descriptors_close_except(RECORDER_LISTEN_FD, RECORDER_LISTEN_FD);
    fcntl(RECORDER_LISTEN_FD, F_SETFD, FD_CLOEXEC);
    for (int fd = 0; fd < RECORDER_LISTEN_FD; fd++)
        open("/dev/null", O_RDWR);
}

static void raise_soft_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Signals meant for the job must not end its trace, so all stay blocked. SIGURG is the hooks' doorbell. */
static int block_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGURG);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A process's last hello and the kill counter are both read after it has ended, and before its end is written. */
static void handle_ends(struct recorder *recorder, bool is_signalled)
{
    bool looks_closely = trace_now_us(&recorder->trace) - recorder->ends_checked_us >
                         max_u64(SLOW_END_CHECK_US, recorder->processes.by_pid.count * END_CHECK_EACH_US);
    if (looks_closely)
        recorder->ends_checked_us = trace_now_us(&recorder->trace);
    if (!processes_notice_ends(&recorder->processes, is_signalled, looks_closely))
        return;
    clients_serve(&recorder->clients);
    bool is_unexplained = false, is_command = false, is_large = false;
    PROCESS_FOR_EACH (process, &recorder->processes) {
        if (process->end.is_gone) {
            events_drain(&recorder->processes, process, true);
            is_unexplained |= !process->end.has_exited;
            is_large |= process->memory.peak_rss_bytes > POSSIBLE_HOLDER_BYTES;
            is_command |= (process->flags & PROCESS_COMMAND) != 0;
            closing_note_end(&recorder->closing, process);
            attachment_note_end(&recorder->attachment, process);
        }
    }
    if (is_unexplained)
        monitor_check_sudden_end(&recorder->monitor);
    else if (is_large) /* it may have outlived a kill that is not yet written, and belongs in that kill's ledger */
        monitor_check_kills(&recorder->monitor);
    processes_remove_gone(&recorder->processes);
    if (is_command)
        trace_flush(&recorder->trace);
}

static uint64_t tasks_on_this_node(void)
{
    const char *ranks = getenv("SLURM_GTIDS");
    if (!ranks)
        return environment_number("SLURM_STEP_NUM_TASKS", 1);
    uint64_t count = 1;
    for (; *ranks; ranks++)
        count += *ranks == ',';
    return count;
}

/* Between the commands of a batch script, nothing traced is alive, but the next command belongs in the same trace. */
static bool expects_more(const struct recorder *recorder, uint64_t idle_us)
{
    struct job_identity job = job_identity();
    if (!job.is_batch_job)
        return false;
    pid_t task = (pid_t)environment_number("SLURM_TASK_PID", 0);
    struct process_stat stat;
    if (recorder->clients.any_unattended && task)
        return read_process_stat(task, &stat) && !stat.is_zombie;
    return (recorder->clients.any_unattended || recorder->clients.joined_launchers < tasks_on_this_node()) &&
           idle_us < STRAGGLER_WAIT_US;
}

static bool is_finished(struct recorder *recorder)
{
    if (recorder->processes.watched_pid && recorder->clients.joined_launchers)
        return !clients_any_connected(&recorder->clients);
    if (processes_any_alive(&recorder->processes) || clients_any_connected(&recorder->clients)) {
        recorder->busy_us = trace_now_us(&recorder->trace);
        return false;
    }
    bool has_begun =
        recorder->busy_us || recorder->clients.joined_launchers || recorder->clients.any_unattended ||
        trace_now_us(&recorder->trace) > STRAGGLER_WAIT_US; /* whoever started the recorder connects next */
    return has_begun && !closing_is_busy(&recorder->closing) &&
           !expects_more(recorder, trace_now_us(&recorder->trace) - recorder->busy_us) && clients_stop();
}

static struct timespec timespec_of(uint64_t time_us)
{
    return (struct timespec){(time_t)(time_us / SECOND_US), (long)(time_us % SECOND_US * MICROSECOND_NS)};
}

static bool is_crowded(struct recorder *recorder, uint64_t new_processes)
{
    uint64_t now_us = trace_now_us(&recorder->trace);
    recorder->crowd_until_us = min_u64(
        max_u64(recorder->crowd_until_us, now_us) + new_processes * BATCH_US / CROWD_PROCESSES, now_us + 4 * BATCH_US);
    return recorder->crowd_until_us > now_us + 2 * BATCH_US;
}

static void wait_for_work(struct pollfd sources[SOURCE_COUNT], uint64_t timeout_us, bool is_batch)
{
    struct timespec timeout = timespec_of(is_batch ? min_u64(timeout_us, BATCH_US) : timeout_us);
    ppoll(sources, is_batch ? CLIENTS : SOURCE_COUNT, &timeout, NULL);
    if (is_batch)
        poll(sources + CLIENTS, SOURCE_COUNT - CLIENTS, 0);
    struct signalfd_siginfo drained;
    for (size_t i = SIGNALS; i <= ALARM; i++)
        if (sources[i].revents)
            (void)!read(sources[i].fd, &drained, sizeof drained);
}

static int run(struct recorder *recorder)
{
    struct pollfd sources[SOURCE_COUNT] = {[SIGNALS] = {block_signals(), POLLIN, 0}};
    sources[CLIENTS] = (struct pollfd){
        clients_start(&recorder->clients, &recorder->trace, &recorder->processes, &recorder->monitor), POLLIN, 0};
    if (sources[CLIENTS].fd < 0) /* whoever has connected sees that, and runs untraced */
        return 1;
    sources[WRITES] = (struct pollfd){trace_start(&recorder->trace), POLLIN, 0};
    sites_start(&recorder->sites, &recorder->trace);
    block_records_start(&recorder->records, &recorder->trace);
    sources[ENDS] =
        (struct pollfd){processes_start(&recorder->processes, &recorder->sites, &recorder->records), POLLIN, 0};
    recorder->processes.watched_pid = attachment_target();
    struct job_facts job = job_describe(&recorder->trace);
    monitor_start(&recorder->monitor, &recorder->processes, job.what_if_bytes, job.ceiling_bytes);
    sources[ALARM] = (struct pollfd){kill_watch_start(&recorder->watch, &recorder->monitor), POLLIN, 0};
    recorder->announcer = announcer_new(&recorder->clients, &recorder->watch, job.warning);
    closing_start(&recorder->closing, &recorder->announcer);
    recorder->early_signal = early_signal_new(&recorder->announcer);
    attachment_start(&recorder->attachment, &recorder->announcer);
    trace_flush(&recorder->trace);

    for (uint64_t timeout_us = 0, last_id = 0; !is_finished(recorder);) {
        wait_for_work(sources, timeout_us, is_crowded(recorder, recorder->processes.last_id - last_id));
        last_id = recorder->processes.last_id;
        if (sources[ALARM].revents)
            kill_watch_hear(&recorder->watch);
        if (sources[CLIENTS].revents)
            clients_serve(&recorder->clients);
        if (recorder->processes.last_id != last_id)
            job_find_output(&job, &recorder->trace);
        handle_ends(recorder, sources[ENDS].revents);
        closing_prepare(&recorder->closing);
        if (trace_failure(&recorder->trace))
            processes_close_rings(&recorder->processes);
        timeout_us = trace_failure(&recorder->trace) ? SLOW_END_CHECK_US : monitor_run(&recorder->monitor);
        timeout_us = min_u64(timeout_us, early_signal_run(&recorder->early_signal));
        announcer_run(&recorder->announcer);
        timeout_us = min_u64(timeout_us, closing_run(&recorder->closing));
        timeout_us = attachment_run(&recorder->attachment, timeout_us);
    }
    sites_write_totals(&recorder->sites);
    trace_finish(&recorder->trace);
    announcer_run(&recorder->announcer);
    return 0;
}

int main(void)
{
    int is_listening = 0;
    if (getsockopt(RECORDER_LISTEN_FD, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof is_listening}) !=
            0 ||
        !is_listening) {
        fputs("memtrace-recorder is started by memtrace. Run: memtrace COMMAND\n", stderr);
        return 2;
    }
    leave_the_job();
    raise_soft_limit(RLIMIT_NOFILE);
    raise_soft_limit(RLIMIT_AS);
    raise_soft_limit(RLIMIT_DATA);
    mallopt(M_ARENA_MAX, 1);
    /* At the job's limit the kernel evicts code, and faulting it back in stalls. */
    mlockall(MCL_CURRENT | LINUX_MCL_ONFAULT);

    /* Static, so that mlockall covers it, and the trace's thread can use it until the process has ended. */
    static struct recorder recorder;
    return run(&recorder);
}
