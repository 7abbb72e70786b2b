#include "base/intern.h"

#include "memtrace/containers.h"

static struct table texts = {.value_size = sizeof(const char *)};
static VECTOR(void *) blocks;
static uint64_t total_bytes;

static void *intern_block(void *block, size_t size)
{
    total_bytes += size;
    return *vector_push(&blocks, block);
}

void *intern_copy(const void *data, size_t size)
{
    void *block = intern_block(allocate_zeroed(size + 1, 1), size);
    return size ? memcpy(block, data, size) : block;
}

const char *intern_span(const char *text, size_t length)
{
    for (uint64_t key = hash_bytes(0, text, length) | 1;; key += 2) {
        const char **kept = table_at(&texts, key);
        if (!*kept)
            *kept = intern_copy(text, length);
        if (strncmp(*kept, text, length) == 0 && !(*kept)[length])
            return *kept;
    }
}

const char *intern_text(const char *text)
{
    return intern_span(text, strlen(text));
}

const char *intern_nonempty(const char *text)
{
    return text && *text ? intern_text(text) : NULL;
}

const char *intern_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    const char *kept = intern_text(text);
    free(text);
    return kept;
}

uint64_t intern_total_bytes(void)
{
    return total_bytes;
}

void intern_release(void)
{
    FOR_EACH (block, &blocks)
        free(*block);
    vector_free(&blocks);
    table_free(&texts);
    total_bytes = 0;
}
