#include "memtrace/containers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

void exit_for_memory(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        fprintf(stderr,
                "%s: out of memory: this needs more than the %llu MiB that ulimit -v allows. Run it in a job, as with "
                "srun\n",
                program_invocation_short_name, (unsigned long long)(limit.rlim_cur / MIB));
    else
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    exit(1);
}

__attribute__((returns_nonnull)) static void *or_exit(void *memory)
{
    if (!memory)
        exit_for_memory();
    return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size));
}

char *copy_text(const char *text)
{
    return or_exit(strdup(text));
}

char *copy_span(const char *text, size_t length)
{
    return or_exit(strndup(text, length));
}

char *format_text_list(const char *format, va_list arguments)
{
    char *text = NULL;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    return text;
}

void *vector_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (items && count <= *capacity)
        return items;
    *capacity = max_u64(count, max_u64(8, *capacity + *capacity / 2));
    return or_exit(realloc(items, *capacity * item_size));
}
