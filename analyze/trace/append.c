#include "trace/append.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#include "base/intern.h"

#define FRAME_BYTES (128 * KIB)
#define READER_WAIT_NS (200 * MILLISECOND_NS)

/* A recorder holds the lock for as long as it lives, and a reader for an instant. Returns an errno, or 0. */
static int lock(int fd, int kind, uint64_t patience_ns)
{
    uint64_t start_ns = now_ns();
    while (flock(fd, kind | LOCK_NB) != 0) {
        int error = errno;
        uint64_t waited_ns = now_ns() - start_ns;
        if (error != EWOULDBLOCK || waited_ns >= patience_ns)
            return error;
        usleep((useconds_t)(clamp_u64(waited_ns / 4, 100 * MICROSECOND_NS, 20 * MILLISECOND_NS) / MICROSECOND_NS));
    }
    return 0;
}

const char *appender_open(struct appender *appender, const char *path, uint64_t patience_ns)
{
    *appender = (struct appender){.path = path, .fd = -1};
    if (strcmp(path, "-") == 0 || (stat(path, &appender->file) == 0 && !S_ISREG(appender->file.st_mode)))
        return intern_format("%s is not a file, so nothing can be stored in it", path);
    appender->fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (appender->fd < 0) {
        appender->write_error = errno;
        appender->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (appender->fd < 0)
        return intern_format("%s cannot be opened: %s", path, strerror(errno));
    int error = lock(appender->fd, LOCK_SH, patience_ns);
    if (error == EWOULDBLOCK)
        return intern_format("%s is still being written. Store its symbols once the job has ended", path);
    appender->has_locks = !error;
    flock(appender->fd, LOCK_UN);
    return fstat(appender->fd, &appender->file) == 0 ? NULL
                                                     : intern_format("%s cannot be read: %s", path, strerror(errno));
}

void appender_close(struct appender *appender)
{
    if (appender->fd >= 0)
        close(appender->fd);
    vector_free(&appender->pending);
}

void appender_add(struct appender *appender, enum record_type type, const void *fields)
{
    __typeof__(&appender->pending) pending = &appender->pending;
    pending->items = vector_reserve(pending->items, &pending->capacity, pending->count + MAX_RECORD_BYTES, 1);
    pending->count += record_encode(pending->items + pending->count, type, fields);
}

static bool is_decompressed(int fd)
{
    char magic[TRACE_MAGIC_SIZE];
    return pread(fd, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, TRACE_MAGIC, sizeof magic) == 0;
}

/* Replaces the pending records by checksummed frames. */
static bool compress_pending(struct appender *appender)
{
    size_t size = appender->pending.count, capacity = (size / FRAME_BYTES + 1) * ZSTD_COMPRESSBOUND(FRAME_BYTES);
    size_t packed_size = 0, length = 0;
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        return false;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    uint8_t *packed = allocate_zeroed(capacity, 1);
    for (size_t done = 0; done < size && !ZSTD_isError(length); done += FRAME_BYTES, packed_size += length)
        length = ZSTD_compress2(compressor, packed + packed_size, capacity - packed_size,
                                appender->pending.items + done, min_u64(size - done, FRAME_BYTES));
    ZSTD_freeCCtx(compressor);
    free(appender->pending.items);
    appender->pending = (__typeof__(appender->pending)){packed, packed_size, capacity};
    return !ZSTD_isError(length);
}

/* Returns an errno, or 0. A network file system reports a full disk only when a descriptor is closed. */
static int write_pending(const struct appender *appender)
{
    for (size_t done = 0; done < appender->pending.count;) {
        ssize_t step = write(appender->fd, appender->pending.items + done, appender->pending.count - done);
        if (step < 0)
            return errno;
        done += (size_t)step;
    }
    int copy = dup(appender->fd);
    return copy < 0 || close(copy) == 0 ? 0 : errno;
}

/* The trace keeps its time, by which the newest one in a folder is chosen. Returns an errno, or 0. */
static int write_or_take_back(struct appender *appender)
{
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &all, &before);
    int error = write_pending(appender);
    if (error)
        (void)!ftruncate(appender->fd, appender->file.st_size);
    else
        appender->file.st_size += (off_t)appender->pending.count;
    futimens(appender->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, appender->file.st_mtim});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* The path too must still lead to the file: the caller has read the trace through it. */
static bool is_unchanged(const struct appender *appender)
{
    struct stat file, named;
    return fstat(appender->fd, &file) == 0 && file.st_size == appender->file.st_size &&
           stat(appender->path, &named) == 0 && named.st_dev == file.st_dev && named.st_ino == file.st_ino;
}

const char *appender_commit(struct appender *appender)
{
    if (!appender->pending.count)
        return NULL;
    int error = appender->write_error;
    if (!error && !is_decompressed(appender->fd) && !compress_pending(appender))
        error = ENOMEM;
    bool is_ours = error || (lock(appender->fd, LOCK_EX, READER_WAIT_NS) != EWOULDBLOCK && is_unchanged(appender));
    if (!error && is_ours)
        error = write_or_take_back(appender);
    flock(appender->fd, LOCK_UN);
    appender->pending.count = 0;
    if (!is_ours)
        return intern_format("%s changed while its symbols were looked up. Try again", appender->path);
    return error ? intern_format("cannot write %s: %s. It is left as it is; store the symbols in a copy",
                                 appender->path, strerror(error))
                 : NULL;
}

void appender_print(struct appender *appender)
{
    if (appender->pending.count)
        fwrite(appender->pending.items, 1, appender->pending.count, stdout);
    fflush(stdout);
    appender->pending.count = 0;
}
