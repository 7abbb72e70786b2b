/* Stands in for libamdhip64.so, which has no separate driver to catch. */
#include "memory.h"

static char devices[2];
static __thread int current;

int hipSetDevice(int device)
{
    current = device;
    return 0;
}

int hipGetDevice(int *device)
{
    *device = current;
    return 0;
}

int hipHostMalloc(void **block, size_t size, unsigned flags)
{
    return flags ? INVALID_VALUE : allocate_pinned(block, size, &devices[current]);
}

int hipHostFree(void *block)
{
    return release(block, NULL);
}

int hipHostRegister(void *block, size_t size, unsigned flags)
{
    return flags ? INVALID_VALUE : register_pinned(block, size, &devices[current]);
}

int hipHostUnregister(void *block)
{
    return release(block, NULL);
}

int hipMallocManaged(void **block, size_t size, unsigned flags)
{
    return flags != 1 ? INVALID_VALUE : allocate_managed(block, size, &devices[current]);
}

int hipMalloc(void **block, size_t size)
{
    return size > LARGEST_BYTES ? OUT_OF_MEMORY : allocate_on_device(block, size, &devices[current]);
}

int hipFree(void *block)
{
    return release(block, NULL);
}

int hipDeviceReset(void)
{
    return release(NULL, &devices[current]);
}
