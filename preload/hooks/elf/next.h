/* The definitions that come after ours. Hooks forward to these, never to a system call, so that other allocators and
 * the memory hooks of MPI libraries keep working. They are found without dlsym, which before glibc 2.34 lies in a
 * library that a program, or a container's image, may not have. */
#pragma once

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "hooks/base/hooks.h"

struct next_functions {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    size_t (*malloc_usable_size)(void *); /* NULL unless it comes from the module that malloc comes from */
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    int (*munmap)(void *, size_t);
    int (*madvise)(void *, size_t, int);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*brk)(void *);
    void *(*sbrk)(intptr_t);
    pid_t (*fork)(void), (*fork_without_handlers)(void);
    void (*exit_now)(int);
    pid_t (*wait4)(pid_t, int *, int, struct rusage *);
    pid_t (*waitpid)(pid_t, int *, int);
    int (*waitid)(idtype_t, id_t, siginfo_t *, int);
    int (*execve)(const char *, char *const[], char *const[]);
    int (*execvpe)(const char *, char *const[], char *const[]);
    int (*fexecve)(int, char *const[], char *const[]);
    int (*execveat)(int, const char *, char *const[], char *const[], int);
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp, *old_posix_spawn, *old_posix_spawnp;
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
    __typeof__(pthread_create) *pthread_create; /* NULL before glibc 2.34, unless the program started with libpthread */
};

extern INTERNAL struct next_functions next;
extern INTERNAL atomic_bool next_is_resolved;

void next_resolve_slowly(void);

/* Fills in `next`. */
static inline void next_resolve(void)
{
    if (UNLIKELY(!atomic_load_explicit(&next_is_resolved, memory_order_acquire)))
        next_resolve_slowly();
}

/* Its library may be loaded after the start, so it is looked up each time. */
int next_dlclose(void *handle);

/* Whether this code belongs to a malloc that is not the C library's. */
bool next_is_allocator_code(const void *address);

/* Whether there is such a malloc. */
bool next_has_own_allocator(void);
