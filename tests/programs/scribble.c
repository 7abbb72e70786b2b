/* `scribble HOW` finds memtrace's ring in its own address space and writes over it, as a stray pointer would. Then it
 * goes on with its work, and waits for the end of its input so that a test can look at the recorder. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "memtrace/ring.h"

#define SITE __attribute__((noinline)) static

static void *volatile last_block;

SITE void *before(void)
{
    return last_block = memset(malloc(40 * MIB), 1, 40 * MIB);
}

SITE void after(void)
{
    last_block = memset(malloc(60 * MIB), 1, 60 * MIB);
}

static struct ring *find_ring(size_t *words)
{
    char line[512], *rest;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        if (strstr(line, RING_FILE_NAME)) {
            uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
            *words = (size_t)1 << (63 - __builtin_clzl((end - start - sizeof(struct ring)) / sizeof(uint64_t)));
            return (struct ring *)start;
        }
    }
    exit(3);
}

static void fill_randomly(_Atomic uint64_t *words, size_t count)
{
    for (uint64_t round = 0; round < 100; round++, usleep(1000))
        for (size_t i = 0; i < count; i++)
            words[i] = hash_pair(round, i);
}

/* Well-formed events, dated in the far future, for blocks that do not exist. */
static void invent_blocks(struct ring *ring, size_t capacity_words)
{
    for (uint64_t n = 1; n <= 2000000 && ring->state == RING_OPEN; n++) {
        while (ring->head + 64 - ring->tail > capacity_words) {
            usleep(100);
        }
        uint64_t event[] = {event_head(EVENT_ALLOCATE, 0, 6), UINT64_MAX, (1024 + 2 * n) * MIB, n % 2 ? MIB : 64, 0, 0};
        uint64_t head = atomic_fetch_add(&ring->head, LENGTH_OF(event));
        for (size_t i = LENGTH_OF(event); i--;)
            ring->words[(head + i) % capacity_words] = event[i];
        if (n % 256 == 0 && ring->recorder_pid > 1)
            kill(ring->recorder_pid, SIGURG);
    }
}

int main(int count, char **arguments)
{
    const char *how = count == 2 ? arguments[1] : "";
    void *block = before();
    usleep(100000);
    size_t words;
    struct ring *ring = find_ring(&words);
    if (strcmp(how, "zeroes") == 0)
        memset(ring, 0, sizeof *ring + words * sizeof(uint64_t));
    else if (strcmp(how, "ones") == 0)
        memset(ring, 0xff, sizeof *ring + words * sizeof(uint64_t));
    else if (strcmp(how, "events") == 0)
        fill_randomly(ring->words, words);
    else if (strcmp(how, "head") == 0)
        ring->head += UINT64_C(1) << 40;
    else if (strcmp(how, "flood") == 0)
        invent_blocks(ring, words);
    else
        return 2;
    free(block);
    after();
    usleep(300000);
    puts("done");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    return 0;
}
