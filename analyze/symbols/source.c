#include "symbols/source.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"

#define LARGEST_SOURCE_BYTES (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LONGEST_LINE = 400 };

int open_regular_file(const char *path, struct stat *file)
{
    return stat(path, file) == 0 && S_ISREG(file->st_mode) && file->st_size
               ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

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

FILE *source_open(const struct source *source)
{
    if (source->text && *source->text)
        return fmemopen((void *)(uintptr_t)source->text, strlen(source->text), "r");
    struct stat status;
    int fd = source->path && source->line ? open_regular_file(source->path, &status) : -1;
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file || (may_be_quoted(&status, source->reader) && is_unchanged_since(&status, source->read_unix_us) &&
                  (uint64_t)status.st_size <= LARGEST_SOURCE_BYTES))
        return file;
    fclose(file);
    return NULL;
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
