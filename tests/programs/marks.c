/* marks epochs: keeps 41 MiB in each, until it is killed. marks hot: two threads mark as fast as they can. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../marks/memtrace.h"

enum { EPOCH_BYTES = 41 << 20, EPOCH_US = 100000, STEPS = 1000000 };

static void *volatile kept;

static void *mark_steps(void *unused)
{
    int step;
    for (step = 0; step < STEPS; step++)
        memtrace_markf("step %d", step);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t other;
    int epoch;
    errno = EDOM;
    memtrace_mark(NULL);
    memtrace_mark("start");
    if (errno != EDOM)
        return 1;
    if (count < 2)
        return 0;
    for (epoch = 0; strcmp(arguments[1], "epochs") == 0; epoch++) {
        memtrace_markf("epoch %d", epoch);
        kept = memset(malloc(EPOCH_BYTES), 1, EPOCH_BYTES);
        usleep(EPOCH_US);
    }
    pthread_create(&other, NULL, mark_steps, NULL);
    mark_steps(NULL);
    pthread_join(other, NULL);
    memtrace_mark("rare");
    memtrace_mark("step last");
    memtrace_markf("step %d", -1);
    memtrace_markf("step %d", STEPS);
    return raise(SIGKILL);
}
