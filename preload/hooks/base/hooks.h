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
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec"))) /* the default model may call malloc */
/* A large variable that a short command never touches. The linker puts these last, so that the others share a page. */
#define SET_ASIDE __attribute__((section(".bss.zzz")))
#define MOSTLY_ASIDE __attribute__((section(".bss.zzy"))) /* only its beginning is touched */
#define FAST_PATH __attribute__((aligned(64)))            /* so that it lies in one cache line */
#define SLOW_PATH __attribute__((noinline))
#define RARE_PATH __attribute__((noinline, cold))

enum { SMALLEST_PAGE_BYTES = 4096 };

/* The thread's last large block, and how often in a row it has been allocated again. */
struct repeats {
    const void *block;
    uint64_t size, stack_key, rounds, timed_ns;
    _Atomic uint64_t *slot; /* in the live set, while the block is unsent or parked */
    enum { REPEAT_SENT, REPEAT_UNSENT, REPEAT_PARKED } state;
    bool are_quick;
};

struct thread_state {
    size_t until_slow_path; /* bytes that may be allocated on the fast path; below EXACT_BLOCK_BYTES */
    uint64_t beyond;        /* what lies between there and the next sample */
    uint64_t random;
    uint32_t next_gap_bytes, last_gap_bytes; /* the means with which that sample was drawn, and the one before */
    uintptr_t readable_start, readable_end;  /* the part of this thread's stack that is known to be mapped */
    uint64_t pinning_stack_key;              /* set inside a call that pins memory */
    unsigned number;                         /* 0 until it has a large block */
    unsigned workspace;                      /* the one that stack.c last lent it */
    unsigned samples_to_check;               /* that it may gain before heap.c looks for a limit again */
    bool keeps_workspace, in_hook;
    struct repeats repeats;
    struct {
        uint64_t stack_key, until_walk;
    } frames; /* for track_begin_frames */
};

extern INTERNAL THREAD_LOCAL struct thread_state thread;

/* What `slot` points to, after filling it with zeroed memory if it was NULL; NULL if there is none to be had. The mmap
 * hook does not see this memory. */
void *map_once(_Atomic(void *) *slot, size_t size);

/* Hears of the larger of those mappings before they are filled, so that they count as memtrace's own memory. */
extern INTERNAL void (*announce_own_mapping)(const void *memory, size_t size);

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
    return address >= SMALLEST_PAGE_BYTES &&
           (syscall(SYS_futex, address & ~(uintptr_t)3, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &elsewhere, 0L) >= 0 ||
            errno == EAGAIN);
}

/* A sanitizer replaces strcmp, and calls our dlsym before its replacement works. */
static inline bool is_same_name(const char *first, const char *second)
{
    for (; *first && *first == *second; first++)
        second++;
    return *first == *second;
}
