#include "launcher/witness.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/descriptors.h"
#include "memtrace/session.h"

#define DELIVERY_SKEW_NS (20 * MILLISECOND_NS) /* between the members of a tree that is signalled one by one */

enum {
    ANSWER_WAIT_MS = 500,    /* a witness that takes longer is stopped or dead */
    WATCH_INTERVAL_MS = 100, /* the launcher follows a continued command before a person notices */
};

/* Without a signal, it turns the watch on or off, and gets no answer. */
struct question {
    int serial, signal;
    pid_t sender;
    int is_true;
};

static int channel = -1;
static pid_t witness;

/* One from another sender is left over from a time when the launcher did not get it. */
static bool has_received(const struct question *question)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, question->signal);
    for (siginfo_t info; sigtimedwait(&one, &info, &(struct timespec){.tv_nsec = DELIVERY_SKEW_NS}) > 0;)
        if (!question->sender || info.si_pid == question->sender)
            return true;
    return false;
}

static _Noreturn void answer_for_ever(int fd, char **arguments, pid_t launcher, pid_t command)
{
    for (char **argument = arguments; *argument; argument++)
        memset(*argument, 0, strlen(*argument));
    prctl(PR_SET_NAME, "signal-witness");
    descriptors_close_except(fd, fd);
    for (bool keeps_watch = false;;) {
        struct question question;
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, keeps_watch ? WATCH_INTERVAL_MS : -1) == 0) {
            if (!pid_is_stopped(command) && getppid() == launcher)
                kill(launcher, SIGCONT);
        } else if (recv(fd, &question, sizeof question, 0) != sizeof question) {
            _exit(0);
        } else if (!question.signal) {
            keeps_watch = question.is_true;
        } else {
            question.is_true = has_received(&question);
            send(fd, &question, sizeof question, MSG_NOSIGNAL);
        }
    }
}

void witness_start(char **arguments, pid_t command)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    pid_t launcher = getpid();
    witness = fork();
    if (witness == 0)
        answer_for_ever(pair[1], arguments, launcher, command);
    close(pair[1]);
    channel = pair[0];
}

static bool ask(const struct question *question)
{
    return witness > 0 && send(channel, question, sizeof *question, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof *question;
}

bool witness_saw(int signal, pid_t sender)
{
    static int serial;
    if (!ask(&(struct question){++serial, signal, sender, false}))
        return false;
    struct question answer = {0};
    while (answer.serial != serial) /* a late answer to an earlier question may come first */
        if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, ANSWER_WAIT_MS) <= 0 ||
            recv(channel, &answer, sizeof answer, 0) <= 0)
            return false;
    return answer.is_true;
}

bool witness_keep_watch(bool is_on)
{
    return ask(&(struct question){.is_true = is_on});
}

bool witness_is(pid_t pid)
{
    return witness > 0 && pid == witness;
}

void witness_stop(void)
{
    if (witness <= 0)
        return;
    /* It leaves by itself, as an outer memtrace would take a SIGKILL for a failure of the job. */
    shutdown(channel, SHUT_WR);
    if (poll(&(struct pollfd){.fd = channel}, 1, ANSWER_WAIT_MS) <= 0)
        kill(witness, SIGKILL);
    waitpid(witness, NULL, 0);
}
