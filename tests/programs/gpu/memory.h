/* The memory behind the stand-ins. STAND_IN_BACKING chooses where pinned blocks come from:
 *
 *   shared (the default, and what NVIDIA's driver does), populated, private, raw-shared, raw-private, malloc, memfd,
 *   file (which stands for a device: its pages are neither the process's nor shared memory);
 *   with "chunked-" before it, blocks are cut from chunks of 32 MiB that are never given back.
 *
 * With STAND_IN_WEIGHTS set, what is registered is a file that is only read.
 * With STAND_IN_ERROR set, every call that pins fails with that code. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "api.h"

#define CHUNK_BYTES ((size_t)32 << 20)
#define LARGEST_BYTES ((size_t)64 << 30)

enum source { FROM_MAPPING, FROM_SYSTEM_CALL, FROM_MALLOC, FROM_ELSEWHERE };

static struct block {
    char *start;
    size_t size;
    enum source source;
    const void *owner;
} blocks[4096];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static inline bool is_backing(const char *word)
{
    const char *backing = getenv("STAND_IN_BACKING");
    return strstr(backing ? backing : "shared", word);
}

static inline int forced_error(size_t size)
{
    const char *error = getenv("STAND_IN_ERROR");
    errno = EXDEV; /* so that a client can tell whether errno comes through */
    return error ? (int)strtol(error, NULL, 10) : size > LARGEST_BYTES ? OUT_OF_MEMORY : 0;
}

static inline void touch(volatile char *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 4096)
        start[offset] = 1;
}

static inline struct block obtain(size_t size)
{
    int fd = is_backing("memfd")  ? (int)syscall(SYS_memfd_create, "stand-in", 0)
             : is_backing("file") ? open("/var/tmp", O_RDWR | O_TMPFILE, 0600)
                                  : -1;
    int flags = (is_backing("private") ? MAP_PRIVATE : MAP_SHARED) | (fd < 0 ? MAP_ANONYMOUS : 0) |
                (is_backing("populated") ? MAP_POPULATE : 0);
    struct block block = {NULL, size, FROM_MAPPING, NULL};
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        abort();
    if (is_backing("malloc"))
        block = (struct block){aligned_alloc(4096, size), size, FROM_MALLOC, NULL};
    else if (is_backing("raw"))
        block = (struct block){(char *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, -1L, 0L), size,
                               FROM_SYSTEM_CALL, NULL};
    else
        block.start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (fd >= 0)
        close(fd);
    return block;
}

static inline struct block obtain_filled(size_t size)
{
    static char *rest;
    static size_t rest_bytes;
    if (!is_backing("chunked") || size > CHUNK_BYTES) {
        struct block block = obtain(size);
        touch(block.start, size);
        return block;
    }
    if (size > rest_bytes) {
        rest_bytes = CHUNK_BYTES;
        touch(rest = obtain(CHUNK_BYTES).start, CHUNK_BYTES);
    }
    rest += size;
    rest_bytes -= size;
    return (struct block){rest - size, size, FROM_ELSEWHERE, NULL};
}

static inline int keep(void **result, struct block block, const void *owner)
{
    pthread_mutex_lock(&lock);
    struct block *slot = blocks;
    while (slot->start)
        slot++;
    *slot = block;
    slot->owner = owner;
    pthread_mutex_unlock(&lock);
    *result = block.start;
    return 0;
}

static inline int allocate_pinned(void **result, size_t size, const void *owner)
{
    int error = forced_error(size);
    return error ? error : keep(result, obtain_filled(size), owner);
}

static inline int allocate_managed(void **result, size_t size, const void *owner)
{
    return keep(result, obtain(size), owner);
}

/* Device memory is address space to the host. */
static inline int allocate_on_device(void **result, size_t size, const void *owner)
{
    char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return keep(result, (struct block){start, size, FROM_MAPPING, NULL}, owner);
}

/* Holds a file's pages as a driver does: the kernel lists them as cache, and cannot free them. */
static inline void hold_in_pipes(void *start, size_t size)
{
    enum { PIPE_BYTES = 1 << 20 };
    for (size_t at = 0; at < size; at += PIPE_BYTES) {
        int ends[2];
        if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES) < 0 ||
            vmsplice(ends[1], &(struct iovec){(char *)start + at, PIPE_BYTES}, 1, 0) != PIPE_BYTES)
            exit(77);
    }
}

static inline int register_pinned(char *start, size_t size, const void *owner)
{
    int error = forced_error(size);
    for (size_t i = 0; !error && i < sizeof blocks / sizeof *blocks; i++)
        if (blocks[i].start && blocks[i].start < start + size && start < blocks[i].start + blocks[i].size)
            error = ALREADY_REGISTERED;
    if (error)
        return error;
    if (getenv("STAND_IN_WEIGHTS"))
        hold_in_pipes(start, size);
    else
        touch(start, size);
    return keep(&(void *){NULL}, (struct block){start, size, FROM_ELSEWHERE, NULL}, owner);
}

/* Releases the block at an address, or with none, all of an owner's. */
static inline int release(const void *start, const void *owner)
{
    int error = start ? INVALID_VALUE : 0;
    pthread_mutex_lock(&lock);
    for (struct block *block = blocks; block < blocks + sizeof blocks / sizeof *blocks; block++) {
        if (!block->start || (start ? block->start != start : !owner || block->owner != owner))
            continue;
        if (block->source == FROM_MAPPING)
            munmap(block->start, block->size);
        else if (block->source == FROM_SYSTEM_CALL)
            syscall(SYS_munmap, block->start, block->size);
        else if (block->source == FROM_MALLOC)
            free(block->start);
        block->start = NULL;
        error = 0;
    }
    pthread_mutex_unlock(&lock);
    return error;
}
