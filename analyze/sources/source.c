#include "sources/source.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"
#include "memtrace/containers.h"

#define LARGEST_SOURCE_BYTES (16 * MIB)

enum { LONGEST_LINE = 400 };

/* What an image has at a source's path. */
struct image_source {
    bool is_sought, is_there;
    const char *text; /* interned; NULL if it may not be shown */
};

static struct table image_sources = {.value_size = sizeof(struct image_source)};

static uint64_t microseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_US + (uint64_t)time.tv_nsec / MICROSECOND_NS;
}

/* The time of the last status change also shows an older file that was moved into place. */
bool is_unchanged_since(const struct stat *file, uint64_t unix_us)
{
    return microseconds(file->st_ctim) <= unix_us;
}

bool may_be_quoted(const struct stat *file, uid_t reader)
{
    return reader == geteuid() || reader == file->st_uid;
}

static const char *read_line(FILE *file, uint64_t number)
{
    char *line = NULL;
    size_t capacity = 0;
    while (number && getline(&line, &capacity, file) >= 0)
        number--;
    const char *start = number || !line ? "" : line;
    start += starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    start += strspn(start, " \t");
    size_t length = strnlen(start, LONGEST_LINE);
    while (length && (start[length] & 0xc0) == 0x80) /* cut between characters */
        length--;
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    const char *text = length ? intern_span(start, length) : NULL;
    free(line);
    return text;
}

static bool may_be_shown(const struct source *source, const struct stat *file)
{
    return may_be_quoted(file, source->reader) && is_unchanged_since(file, source->read_unix_us) &&
           (uint64_t)file->st_size <= LARGEST_SOURCE_BYTES;
}

/* Closes the descriptor. */
static const char *whole_text(int fd, const struct stat *file)
{
    size_t size = min_u64((uint64_t)file->st_size, LARGEST_SOURCE_BYTES);
    char *buffer = allocate_zeroed(size + 1, 1);
    const char *text = read(fd, buffer, size) == (ssize_t)size ? intern_nonempty(buffer) : NULL;
    free(buffer);
    close(fd);
    return text;
}

/* A folder of the host's may have been bound over the image's. So where both have the file, they must agree. */
static struct image_source in_image(const struct source *source)
{
    uint64_t key = hash_pair(hash_text(hash_text(source->reader, source->image), source->path), source->read_unix_us);
    struct image_source *found = table_at(&image_sources, key | 1);
    struct stat file;
    int fd = found->is_sought ? -1 : image_open_file(source->image, source->path, LARGEST_SOURCE_BYTES, &file);
    found->is_sought = true;
    if (fd >= 0) {
        const char *text = whole_text(fd, &file);
        bool is_shown = may_be_shown(source, &file);
        int host_fd = open_regular_file(source->path, &file);
        found->is_there = true;
        found->text = (host_fd < 0 || whole_text(host_fd, &file) == text) && is_shown ? text : NULL;
    }
    return *found;
}

static FILE *open_text(const char *text)
{
    return text ? fmemopen((void *)(uintptr_t)text, strlen(text), "r") : NULL;
}

FILE *source_open(const struct source *source)
{
    if (source->text && *source->text)
        return open_text(source->text);
    if (!source->path || !source->line)
        return NULL;
    if (source->image && in_image(source).is_there)
        return open_text(in_image(source).text);
    struct stat status;
    int fd = open_regular_file(source->path, &status);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file || may_be_shown(source, &status))
        return file;
    fclose(file);
    return NULL;
}

void sources_release(void)
{
    table_free(&image_sources);
}

const char *source_text(const struct source *source)
{
    FILE *file = source_open(source);
    if (!file)
        return NULL;
    const char *text = read_line(file, source->line);
    fclose(file);
    return text;
}
