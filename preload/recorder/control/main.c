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
#include "recorder/control/announcer.h"
#include "recorder/control/clients.h"
#include "recorder/control/monitor.h"
#include "recorder/ingest/events.h"
#include "recorder/ingest/processes.h"
#include "recorder/ingest/sites.h"
#include "recorder/job/description.h"
#include "recorder/linux/cgroup.h"
#include "recorder/linux/tmpfs.h"
#include "recorder/measure/untraced.h"
#include "recorder/output/trace.h"

#define STRAGGLER_WAIT_US (3 * SECOND_US) /* for the other ranks of a step, if the first is very short */
#define SLOW_END_CHECK_US (100 * MILLISECOND_US)

enum { CLIENTS, ENDS, SIGNALS, WRITES, SOURCE_COUNT };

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
static void handle_ends(bool is_signalled)
{
    static uint64_t checked_us;
    bool looks_closely = trace_now_us() - checked_us > SLOW_END_CHECK_US;
    if (looks_closely)
        checked_us = trace_now_us();
    if (!processes_notice_ends(is_signalled, looks_closely))
        return;
    clients_serve();
    bool is_unexplained = false, is_command = false, is_large = false;
    PROCESS_FOR_EACH (process) {
        if (process->is_gone) {
            events_drain(process, true);
            is_unexplained |= !process->has_exited;
            is_large |= process->memory.peak_rss_bytes > 4 * MIB;
            is_command |= (process->flags & PROCESS_COMMAND) != 0;
        }
    }
    if (is_unexplained)
        monitor_check_sudden_end();
    else if (is_large) /* it may have outlived a kill that is not yet written, and belongs in that kill's ledger */
        monitor_check_kills();
    processes_remove_gone();
    if (is_command)
        trace_flush();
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
static bool expects_more(uint64_t idle_us)
{
    struct job_identity job = job_identity();
    if (!job.is_batch_job)
        return false;
    pid_t task = (pid_t)environment_number("SLURM_TASK_PID", 0);
    struct process_stat stat;
    if (clients_any_unattended() && task)
        return read_process_stat(task, &stat) && !stat.is_zombie;
    return (clients_any_unattended() || clients_joined_launchers() < tasks_on_this_node()) &&
           idle_us < STRAGGLER_WAIT_US;
}

static bool is_finished(void)
{
    static uint64_t busy_us;
    if (processes_any_alive() || clients_any_connected()) {
        busy_us = trace_now_us();
        return false;
    }
    bool has_begun = busy_us || clients_joined_launchers() || clients_any_unattended() ||
                     trace_now_us() > STRAGGLER_WAIT_US; /* whoever started the recorder connects next */
    return has_begun && !expects_more(trace_now_us() - busy_us) && clients_stop();
}

static void wait_for_work(struct pollfd sources[SOURCE_COUNT], uint64_t timeout_us)
{
    struct timespec timeout = {(time_t)(timeout_us / SECOND_US), (long)(timeout_us % SECOND_US * MICROSECOND_NS)};
    ppoll(sources, SOURCE_COUNT, &timeout, NULL);
    struct signalfd_siginfo drained;
    for (size_t i = SIGNALS; i <= WRITES; i++)
        if (sources[i].revents)
            (void)!read(sources[i].fd, &drained, sizeof drained);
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

    struct pollfd sources[SOURCE_COUNT] = {[SIGNALS] = {block_signals(), POLLIN, 0}};
    sources[CLIENTS] = (struct pollfd){clients_start(), POLLIN, 0};
    if (sources[CLIENTS].fd < 0) /* whoever has connected sees that, and runs untraced */
        return 1;
    sources[WRITES] = (struct pollfd){trace_start(), POLLIN, 0};
    sources[ENDS] = (struct pollfd){processes_start(), POLLIN, 0};
    struct job_facts job = job_describe();
    tmpfs_start();
    cgroup_follow(getpid());
    untraced_exempt(getpid());
    monitor_start(job.what_if_bytes, job.ceiling_bytes);
    announcer_start(job.warning);
    trace_flush();

    for (uint64_t timeout_us = 0; !is_finished();) {
        wait_for_work(sources, timeout_us);
        if (sources[CLIENTS].revents)
            clients_serve();
        handle_ends(sources[ENDS].revents);
        if (trace_failure())
            processes_close_rings();
        timeout_us = trace_failure() ? SLOW_END_CHECK_US : monitor_run();
        announcer_run();
        clients_release_finished();
    }
    sites_write_totals();
    trace_finish();
    announcer_run();
    return 0;
}
