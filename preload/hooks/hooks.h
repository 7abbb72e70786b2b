/* What all of libmemtrace.so shares.
 *
 * This code runs inside the user's process, on any thread, in signal handlers, before constructors and between fork
 * and exec. So it takes no lock, never calls malloc or stdio, keeps no descriptor, uses no floating point and little
 * stack, never aborts, and leaves errno as the real call left it.
 */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memtrace/ring.h"

#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define SLOW_PATH __attribute__((noinline))
#define RARE_PATH __attribute__((noinline, cold))

struct thread_state {
    size_t until_slow_path; /* bytes that may be allocated on the fast path; below EXACT_BLOCK_BYTES */
    uint64_t beyond;        /* what lies between there and the next sample */
    uint64_t random;
    uintptr_t readable_start, readable_end; /* the part of this thread's stack that is known to be mapped */
    uint64_t pinning_stack_key;             /* set inside a call that pins memory */
    unsigned workspace;                     /* the one that stack.c last lent it */
    bool keeps_workspace, in_hook;
};

/* The default TLS model may call malloc on first access. */
extern INTERNAL __thread struct thread_state thread __attribute__((tls_model("initial-exec")));

/* Zeroed memory for the hooks' own tables, which the mmap hook does not see; or NULL. */
static inline void *map_private(size_t size)
{
    long address =
        syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    return address == -1 ? NULL : (void *)address;
}

/* The process's high-water mark, or 0. RUSAGE_THREAD gives it too, without a visit to every thread. */
static inline uint64_t peak_rss_bytes(__rusage_who_t who)
{
    struct rusage usage;
    return getrusage(who, &usage) == 0 ? (uint64_t)usage.ru_maxrss * KIB : 0;
}

/* Whether the page at this address can be read. The kernel compares the word, and then wakes and moves no waiter.
 * Every seccomp filter allows this call, and Valgrind passes it without a word. */
static inline bool is_readable(uintptr_t address)
{
    uint32_t elsewhere = 0;
    return address >= 4096 &&
           (syscall(SYS_futex, address & ~(uintptr_t)3, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &elsewhere, 0L) >= 0 ||
            errno == EAGAIN);
}
