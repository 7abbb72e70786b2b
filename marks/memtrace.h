/* Tells memtrace where the job is, so that its report can say "killed in epoch 12; each epoch gained 41 MiB".
 *
 *     memtrace_mark("assembly");
 *     memtrace_markf("step %d", step);
 *
 * For C and C++. There is nothing to link, and you may copy this file into your project. Where the job is not traced,
 * a mark does nothing. Both functions may be called from any thread, and memtrace_mark from a signal handler too.
 */
#ifndef MEMTRACE_H
#define MEMTRACE_H

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__linux__) && defined(__GNUC__)

/* A mark is a call of madvise with advice that only memtrace knows. The kernel would refuse it, and change nothing. */
#define MEMTRACE_MARK_ADVICE 0x6d61726b
#define MEMTRACE_MARK_BYTES 255

extern int memtrace_madvise(const void *text, size_t size, int advice) __asm__("madvise");

/* Where nobody listens, only the first mark in each source file makes the call. */
static __inline__ int *memtrace_is_unheard(void)
{
    static int is_unheard;
    return &is_unheard;
}

static __inline__ void memtrace_mark(const char *text)
{
    int saved_errno;
    size_t size = 0;
    if (!text || __atomic_load_n(memtrace_is_unheard(), __ATOMIC_RELAXED))
        return;
    saved_errno = errno;
    while (size <= MEMTRACE_MARK_BYTES && text[size])
        size++;
    if (memtrace_madvise(text, size, MEMTRACE_MARK_ADVICE) != 0)
        __atomic_store_n(memtrace_is_unheard(), 1, __ATOMIC_RELAXED);
    errno = saved_errno;
}

__attribute__((format(printf, 1, 2))) static __inline__ void memtrace_markf(const char *format, ...)
{
    char text[MEMTRACE_MARK_BYTES + 2];
    va_list arguments;
    int saved_errno = errno;
    if (__atomic_load_n(memtrace_is_unheard(), __ATOMIC_RELAXED))
        return;
    va_start(arguments, format);
    if (__builtin_vsnprintf(text, sizeof text, format, arguments) >= 0)
        memtrace_mark(text);
    va_end(arguments);
    errno = saved_errno;
}

#else
#define memtrace_mark(text) ((void)(text))
#define memtrace_markf(...) ((void)0)
#endif

#ifdef __cplusplus
}
#endif

#endif
