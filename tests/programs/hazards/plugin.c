/* A library for loading.c. -DNAME names the function that allocates, and -DFRAME_BYTES changes its frame's size. */
#include "fixture.h"

#ifndef NAME
#define NAME unnamed
#define FRAME_BYTES 16
#endif

void *plugin_run(void *to_free, size_t mebibytes);

SITE void NAME(size_t mebibytes)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    hold(mebibytes);
    frame[1] = frame[0];
}

void *plugin_run(void *to_free, size_t mebibytes)
{
    free(to_free);
    NAME(mebibytes);
    return last_block;
}

/* The constructor of a library that the program is linked with runs before that of a preloaded one. */
__attribute__((constructor)) static void at_load(void)
{
    pid_t child = getenv("FORK_AT_LOAD") ? fork() : -1;
    if (child == 0) {
        plugin_run(NULL, 32);
        _exit(0);
    }
    if (child > 0)
        expect_success(child);
}
