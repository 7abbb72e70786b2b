/* Stands in for cudart, and finds the driver's functions as that does. STAND_IN_LOOKUP chooses an older way: "v1" for
 * the first form of cuGetProcAddress, or "dlsym". */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

static __thread int device;
static __thread bool has_context;

static void *find(const char *name, const char *exported_name)
{
    const char *lookup = getenv("STAND_IN_LOOKUP");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function = NULL;
    if (!driver)
        abort();
    if (lookup && strcmp(lookup, "dlsym") == 0)
        return dlsym(driver, exported_name);
    __typeof__(cuGetProcAddress_v2) *query = dlsym(driver, "cuGetProcAddress_v2");
    int status = -1;
    if (query("", &function, 0, 0, NULL) != NOT_FOUND || query("", &function, 0, 0, &status) != NOT_FOUND ||
        status != 1)
        abort();
    query("cuGetProcAddress", &function, lookup ? 11030 : 12000, 0, NULL);
    if (lookup)
        ((__typeof__(cuGetProcAddress) *)function)(name, &function, 11030, 0);
    else
        ((__typeof__(cuGetProcAddress_v2) *)function)(name, &function, 13000, 0, NULL);
    return function;
}

#define DRIVER(name, suffix) ((__typeof__(name##suffix) *)find(#name, #name #suffix))

static void start(void)
{
    void *context;
    if (!has_context && DRIVER(cuDevicePrimaryCtxRetain, )(&context, device) == 0)
        has_context = DRIVER(cuCtxSetCurrent, )(context) == 0;
}

int cudaSetDevice(int number)
{
    device = number;
    has_context = false;
    start();
    return 0;
}

int cudaHostAlloc(void **block, size_t size, unsigned flags)
{
    start();
    return DRIVER(cuMemHostAlloc, )(block, size, flags);
}

int cudaMallocHost(void **block, size_t size)
{
    return cudaHostAlloc(block, size, 0);
}

int cudaFreeHost(void *block)
{
    return DRIVER(cuMemFreeHost, )(block);
}

int cudaHostRegister(void *block, size_t size, unsigned flags)
{
    start();
    return DRIVER(cuMemHostRegister, _v2)(block, size, flags);
}

int cudaHostUnregister(void *block)
{
    return DRIVER(cuMemHostUnregister, )(block);
}

int cudaMallocManaged(void **block, size_t size, unsigned flags)
{
    start();
    return DRIVER(cuMemAllocManaged, )(block, size, flags);
}

int cudaMalloc(void **block, size_t size)
{
    start();
    return DRIVER(cuMemAlloc, _v2)(block, size);
}

int cudaFree(void *block)
{
    start();
    return DRIVER(cuMemFree, _v2)(block);
}

int cudaDeviceReset(void)
{
    return DRIVER(cuDevicePrimaryCtxReset, _v2)(device);
}
