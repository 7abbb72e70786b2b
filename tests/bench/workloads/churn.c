/* The worst case for an allocation profiler: nothing but small malloc/free pairs from varied call depths.
 *
 *   churn [THREADS [MILLIONS_OF_PAIRS_PER_THREAD]]
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { LIVE = 4096, MAX_THREADS = 256 };
static long pairs;

__attribute__((noipa)) static void *allocate_at(unsigned depth, size_t size)
{
    char *block = depth ? allocate_at(depth - 1, size) : malloc(size);
    *block = 1;
    return block;
}

static void *churn(void *seed)
{
    void *live[LIVE] = {0};
    uint64_t state = (uintptr_t)seed + 1;
    for (long i = 0; i < pairs; i++) { /* NOLINT(clang-analyzer-unix.Malloc): freed below, by a random index */
        state = state * 6364136223846793005u + 1442695040888963407u;
        unsigned slot = (state >> 33) % LIVE;
        free(live[slot]);
        live[slot] = allocate_at((state >> 20) % 8, 16 + (state >> 50) % 496);
    }
    for (int slot = 0; slot < LIVE; slot++)
        free(live[slot]);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread[MAX_THREADS];
    long threads = argc > 1 ? atol(argv[1]) : 1;
    pairs = (argc > 2 ? atol(argv[2]) : 20) * 1000000;
    if (threads < 1 || threads > MAX_THREADS)
        return 2;
    for (long i = 0; i < threads; i++)
        pthread_create(&thread[i], NULL, churn, (void *)i);
    for (long i = 0; i < threads; i++)
        pthread_join(thread[i], NULL);
    return 0;
}
