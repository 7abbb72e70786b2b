/* `soak SECONDS`: 64 threads allocate and free while four of them fork without pause. At the end it prints what it did,
 * for tests/survival/test_soak.py to find again in the trace. It naps between rounds, to leave the machine usable. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)

enum { THREADS = 64, FORKING_THREADS = 4, SMALL_BLOCKS = 64, NAP_US = 200000, HANG_SECONDS = 60 };

static atomic_bool is_over;
static atomic_long large_blocks, mappings, forks, execs;
static atomic_long last_round_s[THREADS];
static void *volatile last_block;

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "soak: %s\n", what);
    _exit(1);
}

static long now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static void *touch(void *block)
{
    if (!block || block == MAP_FAILED)
        fail("an allocation failed");
    *(volatile char *)block = 1;
    return last_block = block;
}

static void fork_once(bool runs_program)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS);
        free(touch(malloc(2 * MiB)));
        if (runs_program)
            execl("/bin/true", "true", NULL);
        _exit(runs_program);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        fail("a child hung or failed");
    forks++;
    large_blocks++;
    execs += runs_program;
}

static void *work(void *argument)
{
    size_t number = (size_t)argument;
    unsigned seed = (unsigned)number;
    void *small[SMALL_BLOCKS] = {0};
    for (unsigned round = 0; !is_over; round++) {
        for (size_t i = 0; i < SMALL_BLOCKS; i++) {
            free(small[i]);
            small[i] = touch(malloc(16 + (size_t)rand_r(&seed) % 4000));
        }
        void *large = touch(malloc(MiB + (size_t)rand_r(&seed) % MiB));
        void *mapping = touch(mmap(NULL, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        large_blocks++;
        mappings++;
        if (number < FORKING_THREADS)
            fork_once(round % 4 == 0);
        usleep((unsigned)rand_r(&seed) % (2 * NAP_US));
        munmap(mapping, MiB);
        free(large);
        last_round_s[number] = now_s();
    }
    for (size_t i = 0; i < SMALL_BLOCKS; i++)
        free(small[i]);
    return NULL;
}

int main(int count, char **arguments)
{
    if (count != 2)
        fail("usage: soak SECONDS");
    long end_s = now_s() + strtol(arguments[1], NULL, 10);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        last_round_s[i] = now_s();
        if (pthread_create(&threads[i], NULL, work, (void *)i) != 0)
            fail("cannot start a thread");
    }
    for (; now_s() < end_s; sleep(1))
        for (size_t i = 0; i < THREADS; i++)
            if (now_s() - last_round_s[i] > HANG_SECONDS)
                fail("a thread hangs");
    is_over = true;
    alarm(HANG_SECONDS);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("{\"large_blocks\": %ld, \"mappings\": %ld, \"forks\": %ld, \"execs\": %ld}\n", (long)large_blocks,
           (long)mappings, (long)forks, (long)execs);
    return 0;
}
