/* Jobs whose peak is hard to catch or to explain. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "hazards/fixture.h"

SITE void at_peak(void *old, size_t size)
{
    last_block = realloc(old, size);
}

SITE void *map_shared(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* Each step releases the block that the last snapshot saw. */
static void regrown(void)
{
    for (size_t size = 0; size < 120 * MiB; size += MiB / 4) {
        at_peak(last_block, size + MiB / 4);
        memset((char *)last_block + size, 1, MiB / 4);
    }
    last_block = realloc(last_block, 1);
}

/* The usual batches have used up the time that a process may spend waiting for the recorder. */
static void outlier(void)
{
    for (int batch = 0; batch < 45; batch++) {
        if (batch == 40)
            at_peak(NULL, 120 * MiB);
        free(batch == 40 ? fill(last_block, 120 * MiB) : fill(malloc(66 * MiB), 66 * MiB));
    }
}

/* No call announces the filling, and the recorder has slowed down by then. */
static void discarded(void)
{
    at_peak(NULL, 120 * MiB);
    char *pages = (char *)last_block - (size_t)last_block % 4096 + 4096;
    sleep(2);
    madvise(fill(pages, 120 * MiB - 4096), 120 * MiB - 4096, MADV_DONTNEED);
    usleep(200000);
}

static void aborted(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    hold(400);
    for (size_t size = 0; size < 120 * MiB; size += 4096) {
        at_peak(NULL, 4080);
        fill(last_block, 4080);
    }
    abort();
}

/* Inside realloc most of the time, until it is killed. */
static void ever_regrown(void)
{
    for (size_t size = 1000;; size += 1000) {
        at_peak(last_block, size);
        ((char *)last_block)[size - 1] = 1;
        if (size % 1000000 == 0)
            usleep(5000);
    }
}

static void shared_then_private(void)
{
    munmap(fill(map_shared(120 * MiB), 120 * MiB), 120 * MiB);
    for (int step = 0; step < 80; step++) {
        hold(1);
        usleep(1000);
    }
}

/* The child takes the job over its limit. The parent is larger by its shared pages, and the child ends with it. */
static void shared_victim(void)
{
    fill(map_shared(120 * MiB), 120 * MiB);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        for (;; usleep(1000))
            hold(1);
    }
    wait(NULL);
}

CASES(CASE(ever_regrown), CASE(shared_then_private), CASE(shared_victim), CASE(regrown), CASE(outlier), CASE(discarded),
      CASE(aborted))
