/* A stand-in for a library such as Arrow: it maps a pool as it starts, and works on threads of its own. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP_BYTES = 2 << 20, PAUSE_US = 5000 };

char *mi_reserve(void);
void take_from_pool(size_t mebibytes);
void work_on_thread(size_t mebibytes, int waits);

static char *pool, *volatile last_block;
static size_t wanted_bytes;

/* Named as mimalloc's functions are. */
__attribute__((noinline)) char *mi_reserve(void)
{
    return pool = mmap(NULL, (size_t)1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void take_from_pool(size_t mebibytes)
{
    for (const char *end = pool + (mebibytes << 20); pool < end; pool += STEP_BYTES) {
        memset(pool, 1, STEP_BYTES);
        for (volatile unsigned work = 0; work < 2000000; work++)
            continue;
    }
}

static void *decode(void *unused)
{
    for (size_t bytes = 0; bytes < wanted_bytes; bytes += STEP_BYTES) {
        last_block = malloc(STEP_BYTES);
        memset(last_block, 1, STEP_BYTES);
        usleep(PAUSE_US);
    }
    return unused;
}

void work_on_thread(size_t mebibytes, int waits)
{
    pthread_t thread;
    wanted_bytes = mebibytes << 20;
    if (pthread_create(&thread, NULL, decode, NULL) == 0 && waits)
        pthread_join(thread, NULL);
}
