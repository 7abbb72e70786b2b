/* Stands in for libcuda.so.1. STAND_IN_HANDLES chooses what cuMemCreate takes: a memfd (the default), or "uncharged"
 * memory that the job does not pay for. */
#include "memory.h"

struct context {
    int device, references;
};

static struct handle {
    int fd, references;
    char *view;
} handles[64];
static size_t handle_count;
static struct context primaries[2] = {{0, 0}, {1, 0}};
static __thread struct context *current;

void **allocation_slot; /* where the last client to ask for cuMemHostAlloc keeps it */

/* The real runtime needs undocumented tables next, so it is stopped here. */
int cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : NO_DEVICE;
}

static int cuDriverGetVersion(int *version)
{
    *version = 99000;
    return 0;
}

int cuMemHostAlloc(void **block, size_t size, unsigned flags)
{
    return flags > 7 ? INVALID_VALUE : allocate_pinned(block, size, current);
}

int cuMemAllocHost_v2(void **block, size_t size)
{
    return cuMemHostAlloc(block, size, 0);
}

int cuMemFreeHost(void *block)
{
    return release(block, NULL);
}

int cuMemHostRegister_v2(void *block, size_t size, unsigned flags)
{
    return flags > 15 ? INVALID_VALUE : register_pinned(block, size, current);
}

int cuMemHostUnregister(void *block)
{
    return release(block, NULL);
}

int cuMemAllocManaged(void **block, size_t size, unsigned flags)
{
    return flags != 1 ? INVALID_VALUE : allocate_managed(block, size, current);
}

int cuMemAlloc_v2(void **block, size_t size)
{
    return size > LARGEST_BYTES ? OUT_OF_MEMORY : allocate_on_device(block, size, current);
}

int cuMemFree_v2(void *block)
{
    return release(block, NULL);
}

int cuMemGetDefaultMemPool(void **pool, const int *location, int type)
{
    static int pools[] = {0, ON_DEVICE, ON_HOST, ON_HOST_NODE};
    *pool = &pools[*location];
    return type != 1 ? INVALID_VALUE : 0;
}

int cuMemPoolCreate(void **pool, const struct properties *properties)
{
    return cuMemGetDefaultMemPool(pool, &properties->location, properties->type);
}

int cuMemPoolDestroy(void *pool)
{
    return pool ? 0 : INVALID_VALUE;
}

int cuMemAllocFromPoolAsync(void **block, size_t size, void *pool, void *stream)
{
    (void)stream;
    return *(int *)pool == ON_DEVICE ? allocate_on_device(block, size, NULL) : allocate_pinned(block, size, NULL);
}

int cuMemFreeAsync(void *block, void *stream)
{
    (void)stream;
    return release(block, NULL);
}

int cuMemCreate(void **handle, size_t size, const struct properties *properties, uint64_t flags)
{
    const char *sort = getenv("STAND_IN_HANDLES");
    struct handle *created = *handle = &handles[handle_count++];
    *created = (struct handle){-1, 1, NULL};
    if (flags || properties->location == ON_DEVICE)
        return flags ? INVALID_VALUE : 0;
    if (!sort && posix_fallocate(created->fd = (int)syscall(SYS_memfd_create, "stand-in", 0), 0, (off_t)size) != 0)
        return OUT_OF_MEMORY;
    return 0;
}

int cuMemRelease(void *handle)
{
    struct handle *released = handle;
    if (--released->references == 0)
        close(released->fd);
    return 0;
}

int cuMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags)
{
    struct handle *mapped = handle;
    mapped->view = address;
    mapped->references++;
    if (mapped->fd >= 0 &&
        mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, mapped->fd, (off_t)offset) == MAP_FAILED)
        return OUT_OF_MEMORY;
    return flags ? INVALID_VALUE : 0;
}

int cuMemRetainAllocationHandle(void **handle, void *address)
{
    for (size_t i = 0; i < handle_count; i++) {
        if (handles[i].view == address) {
            handles[i].references++;
            *handle = &handles[i];
            return 0;
        }
    }
    return INVALID_VALUE;
}

int cuMemUnmap(void *address, size_t size)
{
    for (size_t i = 0; i < handle_count; i++) {
        if ((uintptr_t)handles[i].view - (uintptr_t)address < size) {
            handles[i].view = NULL;
            if (--handles[i].references == 0)
                close(handles[i].fd);
        }
    }
    return mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED;
}

int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
    *context = current = calloc(1, sizeof *current);
    current->device = device;
    return flags ? INVALID_VALUE : 0;
}

int cuCtxDestroy_v2(void *context)
{
    return release(NULL, context);
}

int cuCtxSetCurrent(void *context)
{
    current = context;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    *context = current;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    *device = current ? current->device : 0;
    return current ? 0 : INVALID_VALUE;
}

/* Like the real one, it reserves address space, and allocates memory that is not pinned. */
static void start_driver(void)
{
    enum { TABLE_BYTES = 6 << 20 };
    static char *volatile table;
    if (mmap(NULL, (size_t)100 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
        touch(table = malloc(TABLE_BYTES), TABLE_BYTES);
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_driver);
    __atomic_add_fetch(&primaries[device].references, 1, __ATOMIC_RELAXED);
    *context = &primaries[device];
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return --primaries[device].references ? 0 : release(NULL, &primaries[device]);
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    return release(NULL, &primaries[device]);
}

/* The real driver gives the addresses of its own code, which no other library can take the place of. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
#define FUNCTION(name, suffix)                                                                                         \
    {                                                                                                                  \
#name, (void *)name##suffix                                                                                    \
    }
    const struct {
        const char *name;
        void *code;
    } functions[] = {
        FUNCTION(cuInit, ),
        FUNCTION(cuDriverGetVersion, ),
        FUNCTION(cuMemHostAlloc, ),
        FUNCTION(cuMemAllocHost, _v2),
        FUNCTION(cuMemFreeHost, ),
        FUNCTION(cuMemHostRegister, _v2),
        FUNCTION(cuMemHostUnregister, ),
        FUNCTION(cuMemAllocManaged, ),
        FUNCTION(cuMemAlloc, _v2),
        FUNCTION(cuMemFree, _v2),
        FUNCTION(cuCtxSetCurrent, ),
        FUNCTION(cuDevicePrimaryCtxRetain, ),
        FUNCTION(cuDevicePrimaryCtxReset, _v2),
        {"cuGetProcAddress", version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress},
    };
    *function = NULL;
    for (size_t i = 0; i < sizeof functions / sizeof *functions && flags <= 2; i++)
        if (strcmp(functions[i].name, name) == 0)
            *function = functions[i].code;
    if (strcmp(name, "cuMemHostAlloc") == 0)
        allocation_slot = function;
    if (status)
        *status = !*function;
    return *function ? 0 : NOT_FOUND;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
