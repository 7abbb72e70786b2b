#include "hooks/elf/next.h"

#include "hooks/elf/objects.h"
#include "hooks/elf/versions.h"

static uintptr_t allocator_start, allocator_end;

/* free's fast path has no test for start-up. */
static void free_before_resolving(void *block)
{
    next_resolve();
    next.free(block);
}

struct next_functions next = {.free = free_before_resolving};
atomic_bool next_is_resolved;

bool next_is_allocator_code(const void *address)
{
    return (uintptr_t)address >= allocator_start && (uintptr_t)address < allocator_end;
}

bool next_has_own_allocator(void)
{
    return allocator_end != 0;
}

static void describe_allocator(const struct later_objects *later)
{
    /* In most short commands the next object is the C library, and there is no need to look for malloc's. */
    if (dynamic_find_version(&later->tables, "__libc_start_main", NULL)) {
        next.malloc_usable_size = (size_t(*)(void *))objects_find_version(later, "malloc_usable_size", NULL);
        return;
    }
    struct object allocator;
    if (!object_at((uintptr_t)next.malloc, &allocator))
        return;
    next.malloc_usable_size = (size_t(*)(void *))object_symbol(&allocator, "malloc_usable_size", NULL);
    if (!object_symbol(&allocator, "__libc_start_main", NULL)) {
        allocator_start = allocator.start;
        allocator_end = allocator.end;
    }
}

#define RESOLVE_VERSION(field, name, version)                                                                          \
    (next.field = (__typeof__(next.field))objects_find_version(&later, name, version))
#define RESOLVE(field) RESOLVE_VERSION(field, #field, NULL)

/* Threads that race here store the same values. */
void next_resolve_slowly(void)
{
    int saved_errno = errno;
    struct later_objects later = objects_after_us();
    objects_prepare();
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
    RESOLVE_VERSION(exit_now, "_exit", NULL);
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
    RESOLVE(pthread_create);
    describe_allocator(&later);
    errno = saved_errno;
    atomic_store_explicit(&next_is_resolved, true, memory_order_release);
}

int next_dlclose(void *handle)
{
    int (*close_library)(void *) = (__typeof__(close_library))objects_find_symbol_after_us("dlclose");
    return close_library ? close_library(handle) : -1;
}
