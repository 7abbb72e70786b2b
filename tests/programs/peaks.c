/* Jobs whose peak is gone a moment after it is reached. In each, `at_peak` holds 120 MiB then. */
#include <sys/resource.h>

#include "hazards/fixture.h"

SITE void at_peak(void *old, size_t size)
{
    last_block = realloc(old, size);
}

/* Each step releases the block that the last census saw. */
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

CASES(CASE(regrown), CASE(outlier), CASE(discarded), CASE(aborted))
