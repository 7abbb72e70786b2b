/* As much of CUDA's and HIP's interfaces as the stand-ins have. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500, ALREADY_REGISTERED = 712 };
enum { ON_DEVICE = 1, ON_HOST = 2, ON_HOST_NODE = 3 };

struct properties {
    int type, handle_types, location, id;
};

int cuInit(unsigned flags);
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status);
int cuMemHostAlloc(void **block, size_t size, unsigned flags);
int cuMemAllocHost_v2(void **block, size_t size);
int cuMemFreeHost(void *block);
int cuMemHostRegister_v2(void *block, size_t size, unsigned flags);
int cuMemHostUnregister(void *block);
int cuMemAllocManaged(void **block, size_t size, unsigned flags);
int cuMemAlloc_v2(void **block, size_t size);
int cuMemFree_v2(void *block);
int cuMemPoolCreate(void **pool, const struct properties *properties);
int cuMemGetDefaultMemPool(void **pool, const int *location, int type);
int cuMemPoolDestroy(void *pool);
int cuMemAllocFromPoolAsync(void **block, size_t size, void *pool, void *stream);
int cuMemFreeAsync(void *block, void *stream);
int cuMemCreate(void **handle, size_t size, const struct properties *properties, uint64_t flags);
int cuMemRetainAllocationHandle(void **handle, void *address);
int cuMemRelease(void *handle);
int cuMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int cuMemUnmap(void *address, size_t size);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuCtxDestroy_v2(void *context);
int cuCtxSetCurrent(void *context);
int cuCtxGetCurrent(void **context);
int cuCtxGetDevice(int *device);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);

int cudaMallocHost(void **block, size_t size);
int cudaHostAlloc(void **block, size_t size, unsigned flags);
int cudaFreeHost(void *block);
int cudaHostRegister(void *block, size_t size, unsigned flags);
int cudaHostUnregister(void *block);
int cudaMallocManaged(void **block, size_t size, unsigned flags);
int cudaMalloc(void **block, size_t size);
int cudaFree(void *block);
int cudaSetDevice(int device);
int cudaDeviceReset(void);

int hipHostMalloc(void **block, size_t size, unsigned flags);
int hipHostFree(void *block);
int hipHostRegister(void *block, size_t size, unsigned flags);
int hipHostUnregister(void *block);
int hipMallocManaged(void **block, size_t size, unsigned flags);
int hipMalloc(void **block, size_t size);
int hipFree(void *block);
int hipSetDevice(int device);
int hipGetDevice(int *device);
int hipDeviceReset(void);
