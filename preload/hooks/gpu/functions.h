/* The functions of CUDA and HIP that concern host memory. Nothing here needs their headers or libraries: every one of
 * them takes only integers and pointers, at most six, and returns 0 or an error code. */
#pragma once

#include "hooks/base/hooks.h"

enum gpu_interface { CUDA_DRIVER, CUDA_RUNTIME, HIP_RUNTIME };

/* What a function does, with its leading arguments. */
enum gpu_action {
    GPU_FIND_FUNCTION,    /* name, function *, version */
    GPU_ALLOCATE,         /* address *, size */
    GPU_ALLOCATE_32,      /* address *, size of 32 bits */
    GPU_ALLOCATE_MANAGED, /* address *, size */
    GPU_ALLOCATE_IN_POOL, /* address *, size, pool */
    GPU_REGISTER,         /* address, size, flags */
    GPU_RELEASE,          /* address, which may be of device memory */
    GPU_CREATE_POOL,      /* pool *, properties * */
    GPU_GET_POOL,         /* pool *, location *, type */
    GPU_DESTROY_POOL,     /* pool */
    GPU_CREATE_HANDLE,    /* handle *, size, properties * */
    GPU_RETAIN_HANDLE,    /* handle * */
    GPU_RELEASE_HANDLE,   /* handle */
    GPU_MAP_HANDLE,       /* address, size, offset, handle */
    GPU_UNMAP_HANDLES,    /* address, size */
    GPU_DESTROY_CONTEXT,  /* context */
    GPU_RETAIN_PRIMARY,   /* context *, device */
    GPU_RELEASE_PRIMARY,  /* device */
    GPU_RESET_PRIMARY,    /* device */
    GPU_RESET_DEVICE,     /* none: it is the thread's current one */
};

#define GPU_FUNCTIONS(X)                                                                                               \
    X(cuGetProcAddress, CUDA_DRIVER, GPU_FIND_FUNCTION)                                                                \
    X(cuGetProcAddress_v2, CUDA_DRIVER, GPU_FIND_FUNCTION)                                                             \
    X(cuMemHostAlloc, CUDA_DRIVER, GPU_ALLOCATE)                                                                       \
    X(cuMemAllocHost, CUDA_DRIVER, GPU_ALLOCATE_32)                                                                    \
    X(cuMemAllocHost_v2, CUDA_DRIVER, GPU_ALLOCATE)                                                                    \
    X(cuMemFreeHost, CUDA_DRIVER, GPU_RELEASE)                                                                         \
    X(cuMemHostRegister, CUDA_DRIVER, GPU_REGISTER)                                                                    \
    X(cuMemHostRegister_v2, CUDA_DRIVER, GPU_REGISTER)                                                                 \
    X(cuMemHostUnregister, CUDA_DRIVER, GPU_RELEASE)                                                                   \
    X(cuMemAllocManaged, CUDA_DRIVER, GPU_ALLOCATE_MANAGED)                                                            \
    X(cuMemFree_v2, CUDA_DRIVER, GPU_RELEASE)                                                                          \
    X(cuMemPoolCreate, CUDA_DRIVER, GPU_CREATE_POOL)                                                                   \
    X(cuMemGetDefaultMemPool, CUDA_DRIVER, GPU_GET_POOL)                                                               \
    X(cuMemGetMemPool, CUDA_DRIVER, GPU_GET_POOL)                                                                      \
    X(cuMemPoolDestroy, CUDA_DRIVER, GPU_DESTROY_POOL)                                                                 \
    X(cuMemAllocFromPoolAsync, CUDA_DRIVER, GPU_ALLOCATE_IN_POOL)                                                      \
    X(cuMemAllocFromPoolAsync_ptsz, CUDA_DRIVER, GPU_ALLOCATE_IN_POOL)                                                 \
    X(cuMemFreeAsync, CUDA_DRIVER, GPU_RELEASE)                                                                        \
    X(cuMemFreeAsync_ptsz, CUDA_DRIVER, GPU_RELEASE)                                                                   \
    X(cuMemCreate, CUDA_DRIVER, GPU_CREATE_HANDLE)                                                                     \
    X(cuMemRetainAllocationHandle, CUDA_DRIVER, GPU_RETAIN_HANDLE)                                                     \
    X(cuMemRelease, CUDA_DRIVER, GPU_RELEASE_HANDLE)                                                                   \
    X(cuMemMap, CUDA_DRIVER, GPU_MAP_HANDLE)                                                                           \
    X(cuMemUnmap, CUDA_DRIVER, GPU_UNMAP_HANDLES)                                                                      \
    X(cuCtxDestroy, CUDA_DRIVER, GPU_DESTROY_CONTEXT)                                                                  \
    X(cuCtxDestroy_v2, CUDA_DRIVER, GPU_DESTROY_CONTEXT)                                                               \
    X(cuDevicePrimaryCtxRetain, CUDA_DRIVER, GPU_RETAIN_PRIMARY)                                                       \
    X(cuDevicePrimaryCtxRelease, CUDA_DRIVER, GPU_RELEASE_PRIMARY)                                                     \
    X(cuDevicePrimaryCtxRelease_v2, CUDA_DRIVER, GPU_RELEASE_PRIMARY)                                                  \
    X(cuDevicePrimaryCtxReset, CUDA_DRIVER, GPU_RESET_PRIMARY)                                                         \
    X(cuDevicePrimaryCtxReset_v2, CUDA_DRIVER, GPU_RESET_PRIMARY)                                                      \
    X(cudaMallocHost, CUDA_RUNTIME, GPU_ALLOCATE)                                                                      \
    X(cudaHostAlloc, CUDA_RUNTIME, GPU_ALLOCATE)                                                                       \
    X(cudaFreeHost, CUDA_RUNTIME, GPU_RELEASE)                                                                         \
    X(cudaHostRegister, CUDA_RUNTIME, GPU_REGISTER)                                                                    \
    X(cudaHostUnregister, CUDA_RUNTIME, GPU_RELEASE)                                                                   \
    X(cudaMallocManaged, CUDA_RUNTIME, GPU_ALLOCATE_MANAGED)                                                           \
    X(cudaFree, CUDA_RUNTIME, GPU_RELEASE)                                                                             \
    X(cudaMemPoolCreate, CUDA_RUNTIME, GPU_CREATE_POOL)                                                                \
    X(cudaMemGetDefaultMemPool, CUDA_RUNTIME, GPU_GET_POOL)                                                            \
    X(cudaMemGetMemPool, CUDA_RUNTIME, GPU_GET_POOL)                                                                   \
    X(cudaMemPoolDestroy, CUDA_RUNTIME, GPU_DESTROY_POOL)                                                              \
    X(cudaMallocFromPoolAsync, CUDA_RUNTIME, GPU_ALLOCATE_IN_POOL)                                                     \
    X(cudaMallocFromPoolAsync_ptsz, CUDA_RUNTIME, GPU_ALLOCATE_IN_POOL)                                                \
    X(cudaFreeAsync, CUDA_RUNTIME, GPU_RELEASE)                                                                        \
    X(cudaFreeAsync_ptsz, CUDA_RUNTIME, GPU_RELEASE)                                                                   \
    X(cudaDeviceReset, CUDA_RUNTIME, GPU_RESET_DEVICE)                                                                 \
    X(hipGetProcAddress, HIP_RUNTIME, GPU_FIND_FUNCTION)                                                               \
    X(hipHostMalloc, HIP_RUNTIME, GPU_ALLOCATE)                                                                        \
    X(hipHostAlloc, HIP_RUNTIME, GPU_ALLOCATE)                                                                         \
    X(hipMallocHost, HIP_RUNTIME, GPU_ALLOCATE)                                                                        \
    X(hipMemAllocHost, HIP_RUNTIME, GPU_ALLOCATE)                                                                      \
    X(hipHostFree, HIP_RUNTIME, GPU_RELEASE)                                                                           \
    X(hipFreeHost, HIP_RUNTIME, GPU_RELEASE)                                                                           \
    X(hipHostRegister, HIP_RUNTIME, GPU_REGISTER)                                                                      \
    X(hipHostUnregister, HIP_RUNTIME, GPU_RELEASE)                                                                     \
    X(hipMallocManaged, HIP_RUNTIME, GPU_ALLOCATE_MANAGED)                                                             \
    X(hipFree, HIP_RUNTIME, GPU_RELEASE)                                                                               \
    X(hipMemPoolCreate, HIP_RUNTIME, GPU_CREATE_POOL)                                                                  \
    X(hipMemPoolDestroy, HIP_RUNTIME, GPU_DESTROY_POOL)                                                                \
    X(hipMallocFromPoolAsync, HIP_RUNTIME, GPU_ALLOCATE_IN_POOL)                                                       \
    X(hipFreeAsync, HIP_RUNTIME, GPU_RELEASE)                                                                          \
    X(hipMemCreate, HIP_RUNTIME, GPU_CREATE_HANDLE)                                                                    \
    X(hipMemRetainAllocationHandle, HIP_RUNTIME, GPU_RETAIN_HANDLE)                                                    \
    X(hipMemRelease, HIP_RUNTIME, GPU_RELEASE_HANDLE)                                                                  \
    X(hipMemMap, HIP_RUNTIME, GPU_MAP_HANDLE)                                                                          \
    X(hipMemUnmap, HIP_RUNTIME, GPU_UNMAP_HANDLES)                                                                     \
    X(hipDeviceReset, HIP_RUNTIME, GPU_RESET_DEVICE)

#define GPU_PARAMETERS                                                                                                 \
    uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth, uintptr_t fifth, uintptr_t sixth
#define GPU_ARGUMENTS first, second, third, fourth, fifth, sixth

typedef int gpu_code(GPU_PARAMETERS);

/* It holds no pointer, so that a process without a GPU neither relocates nor touches the table. */
struct gpu_function {
    char name[30];
    uint8_t interface, action;
};

#define GPU_NUMBER(name, interface, action) GPU_FUNCTION_##name,
enum { GPU_FUNCTIONS(GPU_NUMBER) GPU_FUNCTION_COUNT };

extern INTERNAL const struct gpu_function gpu_functions[GPU_FUNCTION_COUNT];

/* The function with exactly this name, or NULL. Calls nothing in the C library. */
const struct gpu_function *gpu_function_named(const char *name);

/* The function that cuGetProcAddress or hipGetProcAddress gives for this name and version, or NULL. */
const struct gpu_function *gpu_function_queried(const char *name, int version);
