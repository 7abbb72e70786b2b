/* A package's library that allocates in a thread of its own. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 32 << 20 };

void *volatile held;

__attribute__((noinline)) static void *hold(void *unused)
{
    held = malloc(BYTES);
    memset(held, 1, BYTES);
    return unused;
}

void hold_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, hold, NULL);
    pthread_join(thread, NULL);
}
