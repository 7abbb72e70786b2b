#include "hooks/elf/next.h"

#include <dlfcn.h>

#include "hooks/base/live_set.h"
#include "hooks/elf/objects.h"
#include "hooks/elf/versions.h"

enum {
    BOOTSTRAP_ALIGNMENT = 16, /* malloc's */
    BOOTSTRAP_BYTES = 4096,   /* dlsym allocates a few dozen */
};

static _Alignas(BOOTSTRAP_ALIGNMENT) char bootstrap[BOOTSTRAP_BYTES];
static atomic_size_t bootstrap_used;
static uintptr_t allocator_start, allocator_end;
static THREAD_LOCAL bool resolving;

/* free's fast path has no test for start-up. */
static void free_before_resolving(void *block)
{
    if (next_resolve())
        next.free(block);
}

struct next_functions next = {.free = free_before_resolving};
atomic_bool next_is_resolved;

void *next_bootstrap_allocate(size_t size)
{
    size_t span = round_up(min_u64(size, sizeof bootstrap) + 1, BOOTSTRAP_ALIGNMENT) + BOOTSTRAP_ALIGNMENT;
    size_t start = atomic_fetch_add(&bootstrap_used, span);
    if (start + span > sizeof bootstrap) {
        errno = ENOMEM;
        return NULL;
    }
    size = span - BOOTSTRAP_ALIGNMENT;
    memcpy(bootstrap + start, &size, sizeof size);
    void *block = bootstrap + start + BOOTSTRAP_ALIGNMENT;
    live_filter_pin(block);
    return block;
}

size_t next_bootstrap_size(const void *block)
{
    size_t size = 0;
    if ((uintptr_t)block - (uintptr_t)bootstrap < sizeof bootstrap)
        memcpy(&size, (const char *)block - BOOTSTRAP_ALIGNMENT, sizeof size);
    return size;
}

bool next_is_allocator_code(const void *address)
{
    return (uintptr_t)address >= allocator_start && (uintptr_t)address < allocator_end;
}

static void describe_allocator(void)
{
    struct object allocator;
    if (!object_at((uintptr_t)next.malloc, &allocator))
        return;
    next.malloc_usable_size = (size_t(*)(void *))object_symbol(&allocator, "malloc_usable_size", NULL);
    if (!object_symbol(&allocator, "__libc_start_main", NULL)) {
        allocator_start = allocator.start;
        allocator_end = allocator.end;
    }
}

#define RESOLVE_AS(field, name) (next.field = (__typeof__(next.field))next.dlsym(RTLD_NEXT, name))
#define RESOLVE(field) RESOLVE_AS(field, #field)
#define RESOLVE_VERSION(field, name, version)                                                                          \
    (next.field = (__typeof__(next.field))objects_find_version_after_us(name, version))

/* Everything is looked up at once, because a later dlsym would clear an error that the program has yet to fetch.
 * Threads that race here store the same values. */
bool next_resolve_slowly(void)
{
    if (resolving)
        return false;
    resolving = true;
    int saved_errno = errno;
    objects_prepare();
    next.dlsym = (__typeof__(next.dlsym))objects_find_libc_symbol("dlsym");
    RESOLVE(malloc);
    RESOLVE(calloc);
    RESOLVE(realloc);
    RESOLVE(free);
    RESOLVE(memalign);
    RESOLVE(aligned_alloc);
    RESOLVE(posix_memalign);
    RESOLVE(mmap);
    RESOLVE(munmap);
    RESOLVE(madvise);
    RESOLVE(mremap);
    RESOLVE(brk);
    RESOLVE(sbrk);
    RESOLVE(fork);
    RESOLVE_VERSION(fork_without_handlers, "_Fork", VERSION_OF_FORK_WITHOUT_HANDLERS);
    RESOLVE_AS(exit_now, "_exit");
    RESOLVE(wait4);
    RESOLVE(waitpid);
    RESOLVE(waitid);
    RESOLVE(execve);
    RESOLVE(execvpe);
    RESOLVE(fexecve);
    RESOLVE_VERSION(execveat, "execveat", VERSION_OF_EXECVEAT);
    RESOLVE_VERSION(posix_spawn, "posix_spawn", VERSION_OF_SPAWN);
    RESOLVE_VERSION(posix_spawnp, "posix_spawnp", VERSION_OF_SPAWN);
#ifdef VERSION_OF_OLD_SPAWN
    RESOLVE_VERSION(old_posix_spawn, "posix_spawn", VERSION_OF_OLD_SPAWN);
    RESOLVE_VERSION(old_posix_spawnp, "posix_spawnp", VERSION_OF_OLD_SPAWN);
#endif
    RESOLVE(system);
    RESOLVE(popen);
    if (objects_find_symbol_after_us("pthread_create"))
        RESOLVE(pthread_create);
    RESOLVE(dlclose);
    describe_allocator();
    errno = saved_errno;
    atomic_store_explicit(&next_is_resolved, true, memory_order_release);
    resolving = false;
    return true;
}
