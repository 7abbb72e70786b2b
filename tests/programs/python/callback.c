/* Native code between Python frames. */
#include <pthread.h>
#include <stdlib.h>

static void *volatile kept;

void relay_outer(void (*callback)(void))
{
    callback();
    kept = NULL; /* not a tail call */
}

void relay_inner(void (*callback)(void))
{
    callback();
    kept = (void *)&kept;
}

static void *thread_main(void *callback)
{
    ((void (*)(void))callback)();
    return NULL;
}

void relay_in_thread(void (*callback)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, (void *)callback) == 0)
        pthread_join(thread, NULL);
}

void allocate_for_ever(void)
{
    for (;;) {
        void *volatile block = malloc(1 << 20);
        free(block);
    }
}

void fill_table(size_t size)
{
    char *table = kept = malloc(size);
    for (size_t i = 0; i < size; i++)
        table[i] = 1;
}
