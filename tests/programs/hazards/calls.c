/* Every allocating call of the C library. */
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <malloc.h>
#include <stdint.h>

#include "fixture.h"

#define SIZE (8 * MiB)
#define BY(name, call)                                                                                                 \
    SITE void by_##name(size_t alignment)                                                                              \
    {                                                                                                                  \
        void *block = NULL;                                                                                            \
        (call);                                                                                                        \
        CHECK((uintptr_t)fill(block, SIZE) % alignment == 0);                                                          \
    }

static volatile size_t impossible = SIZE_MAX / 4;

SITE void *outgrown(void)
{
    return last_block = fill(malloc(2 * MiB), 2 * MiB);
}

BY(malloc, block = malloc(SIZE))
BY(calloc, block = calloc(SIZE / 8, 8))
BY(realloc, block = realloc(outgrown(), SIZE))
BY(reallocarray, block = reallocarray(outgrown(), SIZE / 8, 8))
BY(memalign, block = memalign(alignment, SIZE))
BY(aligned_alloc, block = aligned_alloc(alignment, SIZE))
BY(posix_memalign, CHECK(posix_memalign(&block, alignment, SIZE) == 0))
BY(valloc, block = valloc(SIZE))
BY(pvalloc, block = pvalloc(SIZE - 1))

static void release_in_every_way(void)
{
    void (*sized)(void *, size_t) = (void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "free_sized");
    void (*aligned)(void *, size_t, size_t) =
        (void (*)(void *, size_t, size_t))dlsym(RTLD_DEFAULT, "free_aligned_sized");
    free(outgrown());
    CHECK(!realloc(outgrown(), 0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    if (sized && aligned) {
        sized(outgrown(), 2 * MiB);
        aligned(outgrown(), 16, 2 * MiB);
    }
}

static void family(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 << 10); /* so that what is freed goes back to the kernel */
    release_in_every_way();
    by_malloc(16);
    by_calloc(16);
    by_realloc(16);
    by_reallocarray(16);
    by_memalign(4096);
    by_aligned_alloc(256);
    by_posix_memalign(1 << 16);
    by_valloc(4096);
    by_pvalloc(4096);
}

#define MAPPER(name, call)                                                                                             \
    SITE char *name(char *address, size_t mebibytes)                                                                   \
    {                                                                                                                  \
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);                                           \
        return last_block =                                                                                            \
                   fill(call(address, mebibytes * MiB, PROT_READ | PROT_WRITE, flags, -1, 0), mebibytes * MiB);        \
    }

MAPPER(trimmed, mmap)
MAPPER(overlaid, mmap64)
MAPPER(overlay, mmap)
MAPPER(left_half, mmap)
MAPPER(right_half, mmap)
MAPPER(before_move, mmap)
MAPPER(displaced, mmap)

SITE void grown(char *old)
{
    last_block = fill(mremap(old, 4 * MiB, 20 * MiB, MREMAP_MAYMOVE), 20 * MiB);
}

SITE void moved_onto(char *old, char *target)
{
    last_block = fill(mremap(old, 4 * MiB, 4 * MiB, MREMAP_MAYMOVE | MREMAP_FIXED, target), 4 * MiB);
}

SITE void file_grown(void)
{
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);
    fd = fd < 0 ? open("mapped", O_CREAT | O_RDWR, 0600) : fd;
    CHECK(ftruncate(fd, (off_t)(512 * MiB)) == 0);
    void *small = mmap(NULL, MiB, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(mremap(small, MiB, 512 * MiB, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void mappings(void)
{
    char *block = trimmed(NULL, 16);
    CHECK(!munmap(block, 2 * MiB) && !munmap(block + 6 * MiB, 2 * MiB) && !munmap(block + 14 * MiB, 2 * MiB));
    CHECK(munmap(block + 2 * MiB + 1, MiB) == -1 && errno == EINVAL);
    overlay(overlaid(NULL, 16) + 4 * MiB, 4);

    block = mmap(NULL, 16 * MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    left_half(block, 8);
    right_half(block + 8 * MiB, 8);
    CHECK(munmap(block + 6 * MiB, 6 * MiB) == 0);
    CHECK(mremap(block, 2 * MiB, 64 * MiB, 0) == MAP_FAILED && errno == ENOMEM);

    moved_onto(before_move(NULL, 4), displaced(NULL, 12));
    file_grown();
    grown(before_move(NULL, 4));
}

SITE void by_sbrk(void)
{
    last_block = fill(sbrk(16 * MiB), 16 * MiB);
}

SITE void by_brk(void)
{
    char *old = sbrk(0);
    CHECK(brk(old + 24 * MiB) == 0 && brk(old + 20 * MiB) == 0);
    last_block = fill(old, 20 * MiB);
}

static void program_break(void)
{
    by_sbrk();
    sbrk(-(intptr_t)(6 * MiB));
    by_brk();
}

SITE void refused(void *kept)
{
    void *block = NULL;
    CHECK((errno = 0, !malloc(impossible)) && errno == ENOMEM);
    CHECK((errno = 0, !calloc(impossible, 16)) && errno == ENOMEM);
    CHECK((errno = 0, !realloc(kept, impossible)) && errno == ENOMEM);
    CHECK((errno = 0, !reallocarray(last_block, impossible, 16)) && errno == ENOMEM);
    CHECK((errno = 0, !aligned_alloc(64, impossible + 1)) && errno == ENOMEM);
    CHECK(posix_memalign(&block, 3, 100) == EINVAL && !block);
    CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, 999, 0) == MAP_FAILED && errno == EBADF);
    CHECK(sbrk((intptr_t)impossible) == MAP_FAILED && errno == ENOMEM);
}

static void failures(void)
{
    hold(16);
    refused(last_block);
    hold(8);
}

/* Small blocks, so that some are sampled and most are not. */
static void untouched_state(void)
{
    feclearexcept(FE_ALL_EXCEPT);
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    for (size_t i = 0; i < 3000; i++) {
        size_t size = i % 100 ? 20000 : 6 * MiB;
        errno = EDOM;
        free(fill(realloc(fill(calloc(1, size), 1), 2 * size), 1));
        munmap(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
        CHECK(errno == EDOM);
    }
    CHECK(!fetestexcept(FE_ALL_EXCEPT) && dlerror());
    hold(32);
}

SITE void odd_size(size_t keeps)
{
    last_block = malloc(1237);
    if (!keeps)
        free(last_block);
}

static void many_small(void)
{
    for (size_t i = 0; i < 50000; i++)
        odd_size(i % 5 == 0);
    hold(8); /* a peak of its own, so that one snapshot comes after the last of them */
}

CASES(CASE(family), CASE(mappings), CASE(program_break), CASE(failures), CASE(untouched_state), CASE(many_small))
