#include "recorder/output/trace.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zstd.h>

#include "memtrace/containers.h"
#include "memtrace/session.h"
#include "recorder/output/trace_file.h"

#define FRAME_BYTES (128 * KIB)
#define CONGESTED_BYTES (512 * KIB)
#define MOST_PENDING_BYTES (2 * MIB)
#define FINISH_WAIT_NS (60 * SECOND_NS)

enum {
    COMPRESSION_LEVEL = 1,
    EVERY_CALL_LEVEL = -1, /* calls are packed already, and entropy coding would take long to save a fifth */
    THREAD_STACK_BYTES = 256 << 10,
};

struct buffer {
    uint8_t *bytes;
    size_t size;
};

/* The main thread fills one buffer while the writer empties the other. They swap under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct buffer filling, emptying;
static bool is_flush_wanted, has_thread;

static uint64_t start_ns, position;
static _Atomic uint64_t written_position;
static _Atomic(const char *) failure;
static int done_fd = -1;

/* The writer's own. */
static struct trace_file output = {.fd = -1};
static ZSTD_CCtx *compressor;
static uint8_t frame[ZSTD_COMPRESSBOUND(FRAME_BYTES)];
static off_t file_size;

uint64_t trace_time_us(uint64_t monotonic_ns)
{
    return excess(monotonic_ns, start_ns) / MICROSECOND_NS;
}

uint64_t trace_now_us(void)
{
    return trace_time_us(now_ns());
}

static void write_frame(const uint8_t *bytes, size_t size)
{
    size_t length = ZSTD_compress2(compressor, frame, sizeof frame, bytes, size);
    if (ZSTD_isError(length)) {
        failure = format_text("cannot compress the trace: %s", ZSTD_getErrorName(length));
        return;
    }
    bool is_first = output.fd < 0;
    if (is_first && (output = trace_file_open(frame, length)).error) {
        failure = output.error;
        return;
    }
    for (size_t done = is_first && output.has_first_frame ? length : 0; done < length;) {
        ssize_t step = write(output.fd, frame + done, length - done);
        if (step < 0 && errno != EINTR) {
            const char *reason = format_text("cannot write %s: %s", output.path, strerror(errno));
            (void)!ftruncate(output.fd, file_size); /* takes back half a frame */
            failure = reason;
            return;
        }
        done += step > 0 ? (size_t)step : 0;
    }
    file_size += (off_t)length;
}

static void empty_buffer(struct buffer *buffer)
{
    for (size_t done = 0; done < buffer->size && !failure; done += FRAME_BYTES)
        write_frame(buffer->bytes + done, min_u64(buffer->size - done, FRAME_BYTES));
    written_position += buffer->size;
    buffer->size = 0;
    eventfd_write(done_fd, 1);
}

static void *write_for_ever(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!is_flush_wanted)
            pthread_cond_wait(&has_work, &lock);
        struct buffer full = filling;
        filling = emptying;
        emptying = full;
        is_flush_wanted = false;
        pthread_mutex_unlock(&lock);
        empty_buffer(&emptying);
    }
    return unused;
}

/* A page fault stalls when the job is at its limit, so what a write needs is touched now. */
static struct buffer make_buffer(void)
{
    struct buffer buffer = {.bytes = allocate_zeroed(MOST_PENDING_BYTES + MAX_RECORD_BYTES, 1)};
    for (size_t at = 0; at < FRAME_BYTES / 2; at += KIB)
        ((volatile uint8_t *)buffer.bytes)[at] = 0;
    return buffer;
}

int trace_start(void)
{
    start_ns = now_ns();
    done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    filling = make_buffer();
    emptying = make_buffer();
    memset(frame, 0, FRAME_BYTES / 4);
    compressor = ZSTD_createCCtx();
    if (!compressor) {
        failure = "out of memory";
        return done_fd;
    }
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
                           environment_sample_bytes() ? COMPRESSION_LEVEL : EVERY_CALL_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);

    memcpy(filling.bytes, TRACE_MAGIC, TRACE_MAGIC_SIZE);
    filling.bytes[TRACE_MAGIC_SIZE] = TRACE_VERSION;
    position = filling.size = TRACE_MAGIC_SIZE + 1;

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    has_thread = pthread_create(&thread, &attributes, write_for_ever, NULL) == 0;
    pthread_attr_destroy(&attributes);
    return done_fd;
}

/* Locks, and returns where the next record goes; or NULL. Later records build on earlier ones, so none is dropped. */
static uint8_t *begin_record(void)
{
    pthread_mutex_lock(&lock);
    if (filling.size > MOST_PENDING_BYTES && !failure)
        failure = "the trace's storage has stalled";
    return failure ? NULL : filling.bytes + filling.size;
}

static void end_record(size_t size)
{
    filling.size += size;
    position += size;
    bool is_full = filling.size >= FRAME_BYTES && !is_flush_wanted;
    pthread_mutex_unlock(&lock);
    if (is_full)
        trace_flush();
}

void trace_write(enum record_type type, const void *fields)
{
    uint8_t *out = begin_record();
    end_record(out ? record_encode(out, type, fields) : 0);
}

void trace_write_numbers(enum record_type type, const uint64_t *numbers, size_t count)
{
    uint8_t *out = begin_record();
    end_record(out ? record_encode_numbers(out, type, numbers, count) : 0);
}

void trace_note(uint32_t process, enum note_code code, uint64_t count, const char *text)
{
    trace_write(RECORD_NOTE, &(struct note_record){trace_now_us(), process, code, count, text});
}

uint64_t trace_position(void)
{
    return position;
}

uint64_t trace_flush(void)
{
    if (trace_has_reached(position))
        return position;
    if (!has_thread) { /* under a tight limit on processes */
        empty_buffer(&filling);
        return position;
    }
    pthread_mutex_lock(&lock);
    is_flush_wanted = filling.size > 0;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&has_work);
    return position;
}

bool trace_has_reached(uint64_t wanted)
{
    return written_position >= wanted || failure;
}

bool trace_is_congested(void)
{
    return position - written_position > CONGESTED_BYTES && !failure;
}

const char *trace_failure(void)
{
    return failure;
}

const char *trace_path(void)
{
    return written_position && output.path ? output.path : "";
}

const char *trace_path_warning(void)
{
    return written_position ? output.warning : NULL;
}

void trace_finish(void)
{
    uint64_t end = trace_flush(), deadline_ns = now_ns() + FINISH_WAIT_NS;
    for (eventfd_t count; !trace_has_reached(end) && now_ns() < deadline_ns; eventfd_read(done_fd, &count))
        poll(&(struct pollfd){.fd = done_fd, .events = POLLIN}, 1, 100);
}
