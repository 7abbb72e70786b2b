/* checkpoints NAME MIB STEP_MS [STATUS]: gains a MiB at each step, and prints "NAME got SIGNAL at MIB" for each SIGUSR1
 * or SIGUSR2. With STATUS, it then exits. A NAME that starts with "deaf" sets no handler. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20, LAST_STEPS = 30 };

static volatile sig_atomic_t received, number;
static void *volatile kept;

static void count(int signal)
{
    number = signal;
    received++;
}

int main(int argument_count, char **arguments)
{
    long most = strtol(arguments[2], NULL, 10), step_ms = strtol(arguments[3], NULL, 10);
    if (strncmp(arguments[1], "deaf", 4) != 0) {
        signal(SIGUSR1, count);
        signal(SIGUSR2, count);
    }
    for (long step = 0, printed = 0; step < most + LAST_STEPS; step++) {
        if (step < most)
            kept = memset(malloc(MIB), 1, MIB);
        usleep((useconds_t)step_ms * 1000);
        for (; printed < received; printed++)
            dprintf(STDOUT_FILENO, "%s got %d at %ld\n", arguments[1], number, step);
        if (printed && argument_count > 4)
            return (int)strtol(arguments[4], NULL, 10);
    }
    return 0;
}
