#include "launcher/relay.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/connection.h"
#include "launcher/witness.h"

enum { POLL_WITHOUT_SIGNALFD_MS = 20 }; /* a delay in a signal that nobody notices */

static const struct timespec at_once;

static sigset_t only(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    return one;
}

void relay_suffer(int signal)
{
    sigset_t one = only(signal), previous;
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &one, &previous);
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

static bool went_to_all(int signal, pid_t sender)
{
    if (!witness_saw(signal, sender))
        return false;
    /* timeout signals its child and then the whole group. The kernel merges such twins, so this does too. */
    sigset_t one = only(signal);
    if (signal < SIGRTMIN && signal != SIGCHLD && sigtimedwait(&one, NULL, &at_once) == signal)
        witness_saw(signal, sender);
    return true;
}

static void relay(const siginfo_t *info, pid_t command)
{
    int signal = info->si_signo;
    bool is_from_process = info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL;
    pid_t sender = is_from_process ? info->si_pid : 0;
    if (sender == getpid() || witness_is(sender) || (!is_from_process && (signal == SIGCHLD || signal == SIGPIPE)))
        return;
    if (signal != SIGCONT && signal != SIGWINCH && signal != SIGCHLD && signal != SIGURG)
        connection_send(MESSAGE_SIGNAL, sender, signal, "");
    bool is_delivered = went_to_all(signal, sender);
    if (sender == command) { /* meant for the command's parent, as it would have been */
        if (!is_delivered && getppid() > 1)
            kill(getppid(), signal);
    } else if (is_delivered && getpgid(command) == getpgrp()) {
        return;
    } else if (info->si_code == SI_QUEUE) {
        sigqueue(command, signal, info->si_value);
    } else {
        kill(command, signal);
    }
}

/* So that a shell's job control works. Whoever stopped only the command will continue only the command. */
static void stop_too(int signal)
{
    sigset_t pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGCONT)) /* to stop now would discard it */
        return;
    if (witness_keep_watch(true) || signal != SIGSTOP)
        relay_suffer(signal);
    witness_keep_watch(false);
}

int relay_until_end(pid_t command)
{
    sigset_t signals;
    sigfillset(&signals);
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC), status = 0;
    for (;;) {
        for (siginfo_t info; sigtimedwait(&signals, &info, &at_once) > 0;)
            relay(&info, command);
        pid_t changed; /* as a container's first process, memtrace also gets the job's orphans */
        do
            changed = waitpid(-1, &status, WNOHANG | WUNTRACED);
        while (changed > 0 && changed != command);
        if (changed < 0 || (changed == command && !WIFSTOPPED(status)))
            return status;
        if (changed == command)
            stop_too(WSTOPSIG(status));

        struct pollfd sources[] = {{signal_fd, POLLIN, 0}, {connection_descriptor(), POLLIN, 0}};
        if (poll(sources, LENGTH_OF(sources), signal_fd < 0 ? POLL_WITHOUT_SIGNALFD_MS : -1) > 0 && sources[1].revents)
            connection_receive();
    }
}
