#include "witness.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/descriptors.h"

#define DELIVERY_SKEW_NS (20 * MILLISECOND_NS) /* between the members of a tree that is signalled one by one */

enum { ANSWER_WAIT_MS = 500 };

static int channel = -1;
static pid_t witness;

static _Noreturn void answer_for_ever(int fd, char **arguments)
{
    for (char **argument = arguments; *argument; argument++)
        memset(*argument, 0, strlen(*argument));
    prctl(PR_SET_NAME, "signal-witness");
    descriptors_close_except(fd, fd);
    for (int signal; recv(fd, &signal, sizeof signal, 0) == sizeof signal;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, signal);
        int answer =
            sigtimedwait(&one, NULL, &(struct timespec){.tv_nsec = DELIVERY_SKEW_NS}) == signal ? signal : -signal;
        send(fd, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(char **arguments)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    witness = fork();
    if (witness == 0)
        answer_for_ever(pair[1], arguments);
    close(pair[1]);
    channel = pair[0];
}

bool witness_saw(int signal)
{
    if (witness <= 0 || send(channel, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) != sizeof signal)
        return false;
    int answer = 0;
    while (answer != signal && answer != -signal) /* a late answer to an earlier question may come first */
        if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, ANSWER_WAIT_MS) <= 0 ||
            recv(channel, &answer, sizeof answer, 0) <= 0)
            return false;
    return answer == signal;
}

void witness_stop(void)
{
    if (witness > 0) {
        kill(witness, SIGKILL);
        waitpid(witness, NULL, 0);
    }
}
