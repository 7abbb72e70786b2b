/* Prints its pid, and then the number and value of each signal that it gets. SIGTERM ends it. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (siginfo_t info = {0}; info.si_signo != SIGTERM;)
        if (sigwaitinfo(&signals, &info) > 0)
            dprintf(STDOUT_FILENO, "%d %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
    return 0;
}
