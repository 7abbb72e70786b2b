/* Another preloaded tool, such as one that shares a GPU between jobs: it hooks dlsym and a driver function. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "api.h"

static __typeof__(cuMemHostAlloc) *real;

static int announce_and_allocate(void **block, size_t size, unsigned flags)
{
    printf("the other tool saw %zu bytes\n", size);
    return real(block, size, flags);
}

void *dlsym(void *handle, const char *name)
{
#ifdef __x86_64__
    __typeof__(dlsym) *next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
    __typeof__(dlsym) *next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
    void *found = next(handle, name);
    if (!found || strcmp(name, "cuMemHostAlloc") != 0)
        return found;
    real = found;
    return announce_and_allocate;
}
