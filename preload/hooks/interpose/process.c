#include "hooks/interpose/process.h"

#include <stdlib.h>

#include "hooks/elf/next.h"
#include "hooks/elf/objects.h"
#include "hooks/elf/versions.h"
#include "hooks/stack/stack.h"
#include "hooks/track/sampler.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"
#include "hooks/transport/checkpoint.h"

/* musl has no on_exit. There the parent's wait tells how the process ended. */
#pragma weak on_exit

static THREAD_LOCAL uint64_t fork_token;
static uint64_t inherited_peak_rss_bytes;

static bool send_event(enum event_type type, unsigned flags, uint64_t value, int status, uint64_t peak_bytes)
{
    int saved_errno = errno;
    struct process_event event = {0, now_ns(), value, (uint32_t)status, peak_bytes};
    bool sent = channel_send(type, flags, &event, sizeof event, NULL, 0);
    errno = saved_errno;
    return sent;
}

static void before_fork(void)
{
    fork_token = hash_pair((uintptr_t)&thread ^ (uint64_t)getpid(), now_ns()) | 1;
    if (!send_event(EVENT_FORK, 0, fork_token, 0, 0))
        fork_token = channel_is_open(); /* a token that the recorder does not know: the child inherits no blocks */
}

static void in_child(void)
{
    int saved_errno = errno;
    channel_close();
    sampler_reset();
    if (fork_token)
        attach_child(fork_token);
    stack_after_fork();
    errno = saved_errno;
}

static pid_t after_fork(pid_t pid)
{
    if (pid < 0 && fork_token)
        send_event(EVENT_FORK_FAILED, 0, fork_token, 0, 0);
    return pid;
}

EXPORT pid_t fork(void)
{
    next_resolve();
    if (attach_is_recording()) /* another library's constructor may fork before ours has run */
        process_install_handlers();
    return after_fork(next.fork());
}

EXPORT pid_t versioned_fork_without_handlers(void);
EXPORT_AS(fork_without_handlers, "_Fork@" VERSION_OF_FORK_WITHOUT_HANDLERS);

/* A signal handler may call it, even in the middle of a fork. Our own handlers make only system calls. */
pid_t versioned_fork_without_handlers(void)
{
    next_resolve();
    uint64_t interrupted_token = fork_token;
    before_fork();
    pid_t pid = after_fork(next.fork_without_handlers());
    if (pid == 0)
        in_child();
    fork_token = interrupted_token;
    return pid;
}

/* The image's memory is about to go, and with it any peak that no reading saw. */
static void end_image(enum event_type type, uint64_t value, int status)
{
    const struct ring *ring = channel_ring();
    if (!ring || !channel_is_owner())
        return;
    int saved_errno = errno;
    uint64_t peak = peak_rss_bytes(RUSAGE_SELF);
    if (checkpoint_may_be_peak(peak))
        checkpoint_wait();
    /* The kernel's figure survives exec, so it is this image's only if it has risen since. */
    bool waits = type == EVENT_EXIT && ring->is_held;
    if (send_event(type, waits ? BLOCK_URGENT : 0, value, status, peak > inherited_peak_rss_bytes ? peak : 0) &&
        waits) {
        checkpoint_wait();
        channel_wait_while_held();
    }
    errno = saved_errno;
}

static void at_exit(int code, void *unused)
{
    (void)unused;
    end_image(EVENT_EXIT, 0, W_EXITCODE(code & 0xff, 0));
}

void process_before_exec(void)
{
    end_image(EVENT_EXEC, 1, 0);
}

void process_after_failed_exec(void)
{
    if (channel_is_owner())
        send_event(EVENT_EXEC, 0, 0, 0, 0);
}

void process_install_handlers(void)
{
    static atomic_bool is_done;
    if (atomic_exchange(&is_done, true))
        return;
    inherited_peak_rss_bytes = peak_rss_bytes(RUSAGE_SELF);
    /* glibc's pthread_atfork is linked into its caller, and would keep every musl program from starting. */
    uintptr_t at_fork = objects_find_libc_symbol("__register_atfork");
    at_fork = at_fork ? at_fork : objects_find_libc_symbol("pthread_atfork");
    if (at_fork)
        ((int (*)(void (*)(void), void (*)(void), void (*)(void), void *))at_fork)(before_fork, NULL, in_child, NULL);
    if (on_exit)
        on_exit(at_exit, NULL);
}

EXPORT void _exit(int code)
{
    at_exit(code, NULL);
    next_resolve();
    next.exit_now(code);
    for (;;)
        syscall(SYS_exit_group, code);
}

EXPORT void _Exit(int code)
{
    _exit(code);
}

/* A child that exits says so itself, unless it is not traced; either way a failure is worth reporting. */
static void report_child(pid_t pid, int status)
{
    if (pid > 0 && status != 0 && (WIFEXITED(status) || WIFSIGNALED(status)))
        send_event(EVENT_CHILD_END, 0, (uint64_t)pid, status, 0);
}

static pid_t wait_for(pid_t pid, int *status, int options, struct rusage *usage)
{
    int own_status = 0;
    next_resolve();
    status = status ? status : &own_status;
    /* wait4 is no cancellation point in musl and in older glibc. */
    pid_t child = usage ? next.wait4(pid, status, options, usage) : next.waitpid(pid, status, options);
    if (child > 0)
        report_child(child, *status);
    return child;
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    return wait_for(pid, status, options, usage);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait_for(-1, status, options, usage);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
    return wait_for(pid, status, options, NULL);
}

EXPORT pid_t wait(int *status)
{
    return wait_for(-1, status, 0, NULL);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    next_resolve();
    int result = next.waitid(type, id, info, options);
    if (result == 0 && info && info->si_code == CLD_EXITED)
        report_child(info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        report_child(info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}
