#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/intern.h"
#include "memtrace/containers.h"

static const char CUT_OFF[] = "cut off";

enum {
    INPUT_BYTES = 128 << 10,
    PLAIN_BYTES = MAX_FRAME_BYTES + MAX_RECORD_BYTES,
    LARGEST_WINDOW_LOG = 27, /* what `zstd -d` accepts, should a user compress a trace again */
};

/* A small file must not take long to read. Each byte of it earns so many bytes and records, on top of an allowance. */
enum { FREE_PLAIN_BYTES = 64 << 20, PLAIN_BYTES_PER_BYTE = 4096, FREE_RECORDS = 4 << 20, RECORDS_PER_BYTE = 32 };

/* One trace of a file, which may have several that were joined with cat. */
struct part {
    const char *path;
    off_t offset;
    unsigned earlier;
};

static struct table later_parts = {.value_size = sizeof(struct part)}; /* by their interned names */

struct reader {
    int fd;
    uid_t owner;
    bool is_growing, is_at_end, is_within_frame, wants_calls;
    off_t offset, size;
    struct part part;
    off_t following_offset; /* of the next trace in the file; 0 if there is none */
    unsigned passes;
    ZSTD_DStream *stream; /* NULL for a decompressed trace */
    ZSTD_inBuffer input;
    uint8_t *packed, *plain;
    const uint8_t *cursor, *end;
    uint64_t count, last_count, plain_bytes;
    const char *damage;
    struct record record;
};

static void (*observer)(unsigned passes, uint64_t offset_bytes, uint64_t size_bytes);

void reader_observe_progress(void (*observe)(unsigned passes, uint64_t offset_bytes, uint64_t size_bytes))
{
    observer = observe;
}

static size_t read_more(struct reader *reader, void *buffer, size_t size)
{
    if (observer)
        observer(reader->passes, (uint64_t)reader->offset, (uint64_t)reader->size);
    ssize_t length = pread(reader->fd, buffer, size, reader->offset);
    if (length < 0)
        reader->damage = intern_format("unreadable (%s)", strerror(errno));
    reader->offset += length > 0 ? length : 0;
    return length > 0 ? (size_t)length : 0;
}

static const char *describe_failure(size_t result)
{
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return "damaged, or compressed with a window above 128 MiB,";
    return ZSTD_isError(result) ? "damaged" : CUT_OFF;
}

/* A frame's bytes count only once its checksum has passed, unless the frame is larger than any that memtrace writes. */
static size_t decompress_frame(struct reader *reader, ZSTD_outBuffer output)
{
    while (output.pos < output.size) {
        if (reader->input.pos == reader->input.size)
            reader->input = (ZSTD_inBuffer){reader->packed, read_more(reader, reader->packed, INPUT_BYTES), 0};
        if (!reader->input.size && !reader->is_within_frame)
            return 0;
        size_t before = output.pos, wanted = ZSTD_decompressStream(reader->stream, &output, &reader->input);
        if (ZSTD_isError(wanted) || (wanted && !reader->input.size && output.pos == before)) {
            if (!reader->damage)
                reader->damage = describe_failure(wanted);
            return 0;
        }
        reader->is_within_frame = wanted != 0;
        if (!wanted && output.pos)
            break;
    }
    return output.pos;
}

static bool is_bomb(const struct reader *reader)
{
    uint64_t file_bytes = (uint64_t)reader->offset - (reader->input.size - reader->input.pos);
    return reader->plain_bytes > FREE_PLAIN_BYTES + file_bytes * PLAIN_BYTES_PER_BYTE ||
           reader->count > FREE_RECORDS + file_bytes * RECORDS_PER_BYTE;
}

static bool starts_with_magic(const uint8_t *bytes, size_t size)
{
    return size >= TRACE_MAGIC_SIZE && memcmp(bytes, TRACE_MAGIC, TRACE_MAGIC_SIZE) == 0;
}

static size_t decompress_more(struct reader *reader, uint8_t *buffer, size_t room)
{
    off_t frame_offset = reader->is_within_frame ? 0 : reader->offset - (off_t)(reader->input.size - reader->input.pos);
    size_t size = decompress_frame(reader, (ZSTD_outBuffer){buffer, room, 0});
    if (!reader->plain_bytes || !frame_offset || !starts_with_magic(buffer, size))
        return size;
    reader->following_offset = frame_offset;
    return 0;
}

static bool refill(struct reader *reader)
{
    if (!reader->is_at_end && is_bomb(reader)) {
        reader->damage = "beyond the limit on compression (decompress it with zstd -d to read on)";
        reader->is_at_end = true;
    }
    size_t left = (size_t)(reader->end - reader->cursor), room = PLAIN_BYTES - left, added = 0;
    memmove(reader->plain, reader->cursor, left);
    if (!reader->is_at_end)
        added = reader->stream ? decompress_more(reader, reader->plain + left, room)
                               : read_more(reader, reader->plain + left, min_u64(room, INPUT_BYTES));
    reader->cursor = reader->plain;
    reader->end = reader->plain + left + added;
    reader->plain_bytes += added;
    reader->is_at_end = !added;
    return added;
}

/* Returns the format's version, or 0 if the start is not a trace's. */
static unsigned start_pass(struct reader *reader)
{
    reader->offset = reader->part.offset;
    reader->count = reader->plain_bytes = 0;
    reader->is_at_end = reader->is_within_frame = false;
    reader->input = (ZSTD_inBuffer){0};
    reader->cursor = reader->end = reader->plain;
    if (reader->stream)
        ZSTD_DCtx_reset(reader->stream, ZSTD_reset_session_only);
    while (reader->end - reader->cursor <= TRACE_MAGIC_SIZE)
        if (!refill(reader))
            return 0;
    reader->cursor += TRACE_MAGIC_SIZE + 1;
    return memcmp(reader->plain, TRACE_MAGIC, TRACE_MAGIC_SIZE) == 0 ? reader->plain[TRACE_MAGIC_SIZE] : 0;
}

static bool starts_like_trace(const uint8_t *bytes, size_t size, bool *is_packed)
{
    static const uint8_t zstd_magic[] = {0x28, 0xb5, 0x2f, 0xfd};
    bool is_skippable_frame = size >= 4 && bytes[0] >> 4 == 5 && memcmp(bytes + 1, "\x2a\x4d\x18", 3) == 0; /* pzstd */
    *is_packed = is_skippable_frame || memcmp(bytes, zstd_magic, min_u64(size, sizeof zstd_magic)) == 0;
    return *is_packed || memcmp(bytes, TRACE_MAGIC, min_u64(size, TRACE_MAGIC_SIZE)) == 0;
}

/* A trace is read several times, so one that comes through a pipe is copied first. Returns the copy, or -1. */
static int spool(int fd, uint8_t *buffer)
{
    FILE *copy = tmpfile();
    bool is_packed, is_first = true, is_good = copy;
    for (ssize_t length; is_good && (length = read(fd, buffer, INPUT_BYTES)) != 0; is_first = false) {
        is_good = length > 0 && fwrite(buffer, (size_t)length, 1, copy) == 1;
        if (is_good && is_first && !starts_like_trace(buffer, (size_t)length, &is_packed))
            break;
    }
    int result = is_good && fflush(copy) == 0 ? dup(fileno(copy)) : -1, error = errno;
    if (copy)
        fclose(copy);
    errno = error;
    return result;
}

/* A pipe can be read only once, so its copy serves every later reader. */
static int open_for_rereading(const char *path, struct stat *file, uint8_t *buffer)
{
    static struct table copies = {.value_size = sizeof(int)};
    bool is_stdin = strcmp(path, "-") == 0;
    if ((is_stdin ? fstat(STDIN_FILENO, file) : stat(path, file)) != 0)
        return -1;
    uint64_t key = hash_pair(file->st_dev, file->st_ino) | 1;
    const int *known = S_ISREG(file->st_mode) ? NULL : table_find(&copies, key);
    if (known)
        return dup(*known);
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || S_ISREG(file->st_mode))
        return fd;
    int copy = spool(fd, buffer), error = errno;
    close(fd);
    errno = error;
    return copy < 0 ? -1 : dup(*(int *)table_at(&copies, key) = copy);
}

/* Returns what is wrong with the file, or NULL. */
static const char *open_file(struct reader *reader, const char *path)
{
    struct stat file;
    reader->fd = open_for_rereading(path, &file, reader->packed);
    if (reader->fd < 0)
        return intern_format("cannot be opened: %s", strerror(errno));
    reader->owner = file.st_uid;
    reader->size = fstat(reader->fd, &file) == 0 ? file.st_size : 0;
    reader->is_growing = flock(reader->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(reader->fd, LOCK_UN);

    bool is_packed;
    reader->offset = reader->part.offset;
    size_t size = read_more(reader, reader->packed, TRACE_MAGIC_SIZE);
    if (!size)
        return reader->damage ? intern_format("is %s", reader->damage) : "is empty";
    if (!starts_like_trace(reader->packed, size, &is_packed))
        return size >= 2 && memcmp(reader->packed, "\x1f\x8b", 2) == 0
                   ? "is a gzip file. If it holds a trace, unpack it with gunzip or tar first"
                   : "is not a memtrace trace";
    if (is_packed && !(reader->stream = ZSTD_createDStream()))
        return "cannot be read: out of memory";
    if (is_packed)
        ZSTD_DCtx_setParameter(reader->stream, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);

    unsigned version = start_pass(reader);
    if (version > TRACE_VERSION)
        return intern_format("has trace format %u, and this memtrace reads up to %d. Use a newer memtrace-report",
                             version, TRACE_VERSION);
    if (!version && (reader->damage || !is_packed))
        return intern_format("is %s before its first record", reader->damage ? reader->damage : CUT_OFF);
    return version ? NULL : "is not a memtrace trace";
}

struct reader *reader_open(const char *path, const char **error)
{
    struct reader *reader = allocate_zeroed(1, sizeof *reader);
    reader->packed = allocate_zeroed(INPUT_BYTES, 1);
    reader->plain = vector_reserve(NULL, &(size_t){0}, PLAIN_BYTES, 1);
    reader->last_count = UINT64_MAX;
    const struct part *later = table_find(&later_parts, (uintptr_t)intern_text(path));
    reader->part = later ? *later : (struct part){.path = intern_text(path)};
    const char *problem = open_file(reader, reader->part.path);
    if (!problem)
        return reader;
    *error = intern_format("%s %s", path, problem);
    reader_close(reader);
    return NULL;
}

void reader_close(struct reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    ZSTD_freeDStream(reader->stream);
    free(reader->packed);
    free(reader->plain);
    free(reader);
}

void reader_include_calls(struct reader *reader)
{
    reader->wants_calls = true;
}

const struct record *reader_next(struct reader *reader)
{
    while (reader->count < reader->last_count) {
        size_t left = (size_t)(reader->end - reader->cursor);
        if (UNLIKELY(starts_with_magic(reader->cursor, left))) {
            if (reader->stream)
                reader->damage = "followed by another that was compressed with it (zstd -d makes both readable)";
            else
                reader->following_offset = reader->offset - (off_t)left;
            reader->last_count = reader->count;
            break;
        }
        enum decode_result result =
            (reader->wants_calls ? record_decode : record_skim)(&reader->cursor, reader->end, &reader->record);
        if (result == DECODE_OK) {
            reader->count++;
            return &reader->record;
        }
        if (result == DECODE_INCOMPLETE && refill(reader))
            continue;
        if (!reader->damage && reader->cursor != reader->end)
            reader->damage = result == DECODE_INVALID ? "damaged" : CUT_OFF;
        reader->last_count = reader->count;
    }
    return NULL;
}

uint64_t reader_count(const struct reader *reader)
{
    return reader->count;
}

void reader_rewind(struct reader *reader)
{
    reader->passes++;
    start_pass(reader);
}

void reader_reject(struct reader *reader, const char *reason)
{
    reader->last_count = --reader->count;
    reader->damage = reason;
}

const char *reader_damage(const struct reader *reader)
{
    /* The recorder may be in the middle of a write. */
    return reader->is_growing && reader->damage == CUT_OFF ? NULL : reader->damage;
}

const char *reader_following(const struct reader *reader)
{
    if (!reader->following_offset)
        return NULL;
    struct part next = {reader->part.path, reader->following_offset, reader->part.earlier + 1};
    const char *name = intern_format("%s (trace %u)", next.path, next.earlier + 1);
    *(struct part *)table_at(&later_parts, (uintptr_t)name) = next;
    return name;
}

bool reader_is_growing(const struct reader *reader)
{
    return reader->is_growing;
}

uid_t reader_owner(const struct reader *reader)
{
    return reader->owner;
}
