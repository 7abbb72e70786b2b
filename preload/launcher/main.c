/* memtrace: starts the command with the library preloaded, and stands in for it towards whoever started memtrace. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link.h"
#include "memtrace/containers.h"
#include "memtrace/descriptors.h"
#include "memtrace/text.h"
#include "witness.h"

/* What the command must inherit as memtrace found it. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

/* Exits as a shell does if the command cannot be run. Sets *has_failed then, which may be NULL. */
static _Noreturn void become_command(char **command, const struct inheritance *inheritance, bool *has_failed)
{
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(command[0], command);
    int error = errno;
    if (has_failed)
        *has_failed = true;
    complain("memtrace", "%s: %s", command[0],
             error == ENOENT && !strchr(command[0], '/') ? "command not found" : strerror(error));
    _exit(error == ENOENT ? 127 : 126);
}

static pid_t start_command(char **command, const struct inheritance *inheritance, bool *has_failed)
{
    pid_t launcher = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    /* SIGKILL cannot be forwarded, and whoever sends it to memtrace means the command. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher)
        raise(SIGKILL);
    char **last = command;
    while (last[1])
        last++;
    link_send(MESSAGE_STARTED, getpid(), 0,
              quote_arguments(command[0], (size_t)(*last - command[0]) + strlen(*last) + 1));
    become_command(command, inheritance, has_failed);
}

static bool is_job_control_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* Takes the signal's default action. */
static void suffer(int number)
{
    sigset_t one, previous;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, &previous);
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

static void relay(const struct signalfd_siginfo *info, pid_t command)
{
    int signal = (int)info->ssi_signo;
    bool is_from_process = info->ssi_code == SI_USER || info->ssi_code == SI_QUEUE || info->ssi_code == SI_TKILL;
    if ((pid_t)info->ssi_pid == getpid() || (!is_from_process && (signal == SIGCHLD || signal == SIGPIPE)))
        return;
    if (signal != SIGCONT && signal != SIGWINCH && signal != SIGCHLD && signal != SIGURG)
        link_send(MESSAGE_SIGNAL, is_from_process ? (pid_t)info->ssi_pid : 0, signal, "");
    bool went_to_all = witness_saw(signal);
    if (is_from_process &&
        (pid_t)info->ssi_pid == command) { /* meant for the command's parent, as it would have been */
        if (!went_to_all && getppid() > 1)
            kill(getppid(), signal);
    } else if (went_to_all && getpgid(command) == getpgrp()) {
        return;
    } else if (info->ssi_code == SI_QUEUE) {
        sigqueue(command, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    } else {
        kill(command, signal);
    }
}

/* Returns the command's status. memtrace stops when the command does, so that a shell's job control works. */
static int supervise(pid_t command, const sigset_t *signals)
{
    int signal_fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK), status = 0;
    bool was_asked_to_stop = false;
    for (;;) {
        struct signalfd_siginfo info;
        while (read(signal_fd, &info, sizeof info) == sizeof info) {
            if (is_job_control_stop((int)info.ssi_signo) || info.ssi_signo == SIGCONT)
                was_asked_to_stop = info.ssi_signo != SIGCONT;
            relay(&info, command);
        }
        pid_t changed = waitpid(command, &status, WNOHANG | WUNTRACED);
        if (changed < 0 || (changed == command && !WIFSTOPPED(status)))
            return status;
        if (changed == command && (was_asked_to_stop || is_job_control_stop(WSTOPSIG(status))))
            suffer(is_job_control_stop(WSTOPSIG(status)) ? WSTOPSIG(status) : SIGTSTP);

        struct pollfd sources[] = {{signal_fd, POLLIN, 0}, {link_descriptor(), POLLIN, 0}};
        if (poll(sources, LENGTH_OF(sources), signal_fd < 0 ? 20 : -1) > 0 && sources[1].revents)
            link_receive();
    }
}

static _Noreturn void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the command's core dump is the one that matters */
        prctl(PR_SET_DUMPABLE, 0);
        suffer(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

int main(int count, char **arguments)
{
    struct options options = options_parse(count, arguments);
    struct inheritance inheritance;
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    bool *has_failed = mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t command =
        has_failed != MAP_FAILED && link_open(&options) ? start_command(options.command, &inheritance, has_failed) : -1;
    if (command < 0) { /* no recorder, or no room for one more process */
        link_send(MESSAGE_STARTED, getpid(), 0, options.command[0]);
        become_command(options.command, &inheritance, NULL);
    }

    descriptors_close_except(STDERR_FILENO, link_descriptor());
    while (open("/dev/null", O_RDWR) == STDIN_FILENO) { /* so that no socket becomes stdin, stdout or stderr */
    }
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        open("/dev/null", O_RDWR);
    witness_start(arguments);
    int status = supervise(command, &signals);
    witness_stop();
    link_close(command, status, *has_failed);
    end_as(status);
}
