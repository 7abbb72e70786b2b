/* Runs the steps that its arguments name, each as FUNCTION or FUNCTION:NUMBER. Sizes are in MiB. It calls the CUDA
 * runtime, or with -DUSE_DRIVER the driver, or with -DUSE_HIP HIP. A call that fails ends it with status 1. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api.h"

#if defined(USE_DRIVER)
#define CALL(runtime, driver, hip) driver
#elif defined(USE_HIP)
#define CALL(runtime, driver, hip) hip
#else
#define CALL(runtime, driver, hip) runtime
#endif

#define MIB ((size_t)1 << 20)
#define UNUSED __attribute__((unused)) size_t unused
#define STEP static __attribute__((noinline)) void

static void *pinned[4096], *context;
static size_t pinned_count, table_bytes;
static char *table;

static void check(int error)
{
    if (error) {
        printf("error %d, errno %d\n", error, errno);
        exit(1);
    }
}

#define PIN(block, size)                                                                                               \
    CALL(cudaMallocHost(block, size), cuMemAllocHost_v2(block, size), hipHostMalloc(block, size, 0))
#define UNPIN(block) CALL(cudaFreeHost, cuMemFreeHost, hipHostFree)(block)
#define REGISTER(block, size) CALL(cudaHostRegister, cuMemHostRegister_v2, hipHostRegister)(block, size, 0)

STEP use_device(size_t device)
{
    check(CALL(cudaSetDevice((int)device), cuDevicePrimaryCtxRetain(&context, (int)device) || cuCtxSetCurrent(context),
               hipSetDevice((int)device)));
}

STEP reset_device(size_t device)
{
    use_device(device);
    check(CALL(cudaDeviceReset(), cuDevicePrimaryCtxReset_v2((int)device), hipDeviceReset()));
}

STEP pin_batch(size_t size)
{
    check(PIN(&pinned[pinned_count++], size * MIB));
}

STEP pin_weights(size_t size)
{
    check(CALL(cudaHostAlloc, cuMemHostAlloc, hipHostMalloc)(&pinned[pinned_count++], size * MIB, 0));
}

STEP pin_pieces(size_t size)
{
    for (size_t i = 0; i < 8 * size; i++)
        check(PIN(&pinned[pinned_count++], MIB / 8));
}

STEP try_to_pin(size_t size)
{
    printf("error %d\n", PIN(&context, size * MIB));
}

STEP unpin(size_t count)
{
    while (count--)
        check(UNPIN(pinned[--pinned_count]));
}

static void *churn_in_thread(void *count)
{
    void *block;
    for (size_t i = 0; i < *(size_t *)count; i++) {
        check(PIN(&block, MIB / 16));
        check(UNPIN(block));
    }
    check(PIN(&block, 8 * MIB));
    return NULL;
}

STEP churn(size_t count)
{
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        check(pthread_create(&threads[i], NULL, churn_in_thread, &count));
    for (size_t i = 0; i < 4; i++)
        check(pthread_join(threads[i], NULL));
}

STEP reserve_table(size_t size)
{
    check(!(table = malloc(table_bytes = size * MIB)));
}

STEP load_table(size_t size)
{
    check(!(table = malloc(table_bytes = size * MIB)));
    memset(table, 1, table_bytes);
}

STEP build_index(size_t size)
{
    static char *volatile index;
    check(!(index = malloc(size * MIB)));
    memset(index, 1, size * MIB);
}

/* The file "segment" in the folder that SEGMENTS names. */
STEP map_segment(size_t size)
{
    int fd = openat(open(getenv("SEGMENTS") ?: ".", O_RDONLY), "segment", O_RDWR | O_CREAT, 0600);
    check(ftruncate(fd, (off_t)(table_bytes = size * MIB)));
    table = mmap(NULL, table_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

STEP register_table(size_t size)
{
    check(REGISTER(table, size * MIB));
}

STEP register_again(size_t offset)
{
    check(REGISTER(table + offset * MIB, MIB) != ALREADY_REGISTERED);
}

STEP register_rows(size_t size)
{
    for (size_t i = 0; i < 16 * size; i++)
        check(REGISTER(memset(malloc(MIB / 16), 1, MIB / 16), MIB / 16));
}

STEP unregister_table(UNUSED)
{
    check(CALL(cudaHostUnregister, cuMemHostUnregister, hipHostUnregister)(table));
}

STEP manage(size_t written)
{
    check(CALL(cudaMallocManaged, cuMemAllocManaged, hipMallocManaged)(&context, 1024 * MIB, 1));
    memset(context, 1, written * MIB);
}

/* Kernel memory that the job is charged for. After `manage`, it stands for the pages that the driver keeps on the host.
 */
STEP fill_pipes(size_t size)
{
    static const char zeroes[MIB];
    for (int ends[2]; size--; usleep(2000))
        if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, sizeof zeroes) < 0 ||
            write(ends[1], zeroes, sizeof zeroes) < 0)
            exit(77);
}

/* The file is $STAND_IN_WEIGHTS, and is only read. */
STEP map_weights(size_t is_private)
{
    int fd = open(getenv("STAND_IN_WEIGHTS") ?: "weights", O_RDONLY);
    table_bytes = (size_t)lseek(fd, 0, SEEK_END);
    table = mmap(NULL, table_bytes, PROT_READ, is_private ? MAP_PRIVATE : MAP_SHARED, fd, 0);
}

STEP fork_rank(UNUSED)
{
    if (fork() == 0) {
        register_table(table_bytes / MIB);
        usleep(500 * 1000);
        _exit(0);
    }
}

STEP free_managed(UNUSED)
{
    check(CALL(cudaFree, cuMemFree_v2, hipFree)(context));
}

STEP fill_device(size_t size)
{
    void *block;
    check(CALL(cudaMalloc, cuMemAlloc_v2, hipMalloc)(&block, size * MIB));
}

/* Each child reads the first pinned block, and stays until the parent ends. */
STEP start_readers(size_t count)
{
    int ready[2], alive[2];
    char byte = 0;
    check(pipe(ready) || pipe(alive));
    for (; count; count--) {
        if (fork() == 0) {
            for (size_t offset = 0; pinned_count && offset < 32 * MIB; offset += 4096)
                (void)((volatile char *)pinned[0])[offset];
            close(alive[1]);
            _exit(write(ready[1], &byte, 1) + read(alive[0], &byte, 1) != 1);
        }
        check(read(ready[0], &byte, 1) != 1);
    }
}

/* Each rank but the last registers the segment, and waits. The last runs the steps that follow. */
STEP start_ranks(size_t count)
{
    for (; count > 1; count--) {
        map_segment(48);
        register_table(48);
        if (fork() != 0) {
            int status;
            wait(&status);
            exit(status != 0);
        }
        unregister_table(0);
        munmap(table, table_bytes);
    }
}

#ifdef USE_DRIVER
static void *handle, *view, *pool;

STEP create_context(size_t device)
{
    check(cuCtxCreate_v2(&context, 0, (int)device));
}

STEP destroy_context(UNUSED)
{
    check(cuCtxDestroy_v2(context));
}

STEP release_primary(size_t device)
{
    check(cuDevicePrimaryCtxRelease_v2((int)device));
}

STEP create_handle(size_t location)
{
    check(cuMemCreate(&handle, 48 * MIB, &(struct properties){1, 0, (int)location, 0}, 0));
}

STEP map_handle(size_t written)
{
    view = mmap(NULL, 48 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(cuMemMap(view, 48 * MIB, 0, handle, 0));
    memset(view, 1, written * MIB);
}

STEP retain_handle(UNUSED)
{
    check(cuMemRetainAllocationHandle(&handle, view));
}

STEP release_handle(UNUSED)
{
    check(cuMemRelease(handle));
}

STEP unmap_handle(UNUSED)
{
    check(cuMemUnmap(view, 48 * MIB));
}

STEP create_pool(size_t location)
{
    check(cuMemPoolCreate(&pool, &(struct properties){1, 0, (int)location, 0}));
}

STEP default_pool(size_t location)
{
    check(cuMemGetDefaultMemPool(&pool, &(int){(int)location}, 1));
}

STEP take_from_pool(size_t size)
{
    check(cuMemAllocFromPoolAsync(&pinned[pinned_count++], size * MIB, pool, NULL));
}

STEP give_to_pool(UNUSED)
{
    check(cuMemFreeAsync(pinned[--pinned_count], NULL));
}
#endif

int main(int count, char **words)
{
    /* clang-format off */
#define NAMED(step) {#step, step}
    static const struct {
        const char *name;
        void (*run)(size_t);
    } steps[] = {
        NAMED(use_device), NAMED(reset_device), NAMED(pin_batch), NAMED(pin_weights), NAMED(pin_pieces),
        NAMED(try_to_pin), NAMED(unpin), NAMED(churn), NAMED(reserve_table), NAMED(load_table), NAMED(build_index),
        NAMED(map_segment), NAMED(register_table), NAMED(register_again), NAMED(register_rows), NAMED(unregister_table),
        NAMED(manage), NAMED(free_managed), NAMED(fill_device), NAMED(start_readers), NAMED(start_ranks),
        NAMED(fill_pipes), NAMED(map_weights), NAMED(fork_rank),
#ifdef USE_DRIVER
        NAMED(create_context), NAMED(destroy_context), NAMED(release_primary), NAMED(create_handle), NAMED(map_handle),
        NAMED(retain_handle), NAMED(release_handle), NAMED(unmap_handle), NAMED(create_pool), NAMED(default_pool),
        NAMED(take_from_pool), NAMED(give_to_pool),
#endif
    };
    /* clang-format on */
    for (int i = 1; i < count; i++) {
        char *number = words[i], *name = strsep(&number, ":");
        size_t step = 0;
        while (strcmp(steps[step].name, name) != 0)
            check(++step == sizeof steps / sizeof *steps);
        steps[step].run(number ? strtoul(number, NULL, 10) : 0);
    }
    return 0;
}
