#include "recorder/output/trace.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/session.h"
#include "memtrace/text.h"

#define CONGESTED_BYTES (512 * KIB)           /* unwritten; storage that keeps up is a frame or two behind */
#define MOST_PENDING_BYTES (2 * MIB)          /* for each buffer, which is charged to the job */
#define TOUCHED_BYTES (TRACE_FRAME_BYTES / 2) /* of each buffer in advance: more than a usual snapshot takes */
#define FINISH_WAIT_NS (60 * SECOND_NS)       /* a busy network file system recovers by then; a dead one never does */

enum {
    COMPRESSION_LEVEL = 1,          /* higher levels take more of the job's memory */
    EVERY_CALL_LEVEL = -1,          /* calls are packed already, and entropy coding would take long to save a fifth */
    THREAD_STACK_BYTES = 256 << 10, /* the default would take 8 MiB of a tight ulimit -v */
    FINISH_POLL_MS = 100,           /* how often that wait looks at the clock */
};

uint64_t trace_time_us(const struct trace *trace, uint64_t monotonic_ns)
{
    return excess(monotonic_ns, trace->start_ns) / MICROSECOND_NS;
}

uint64_t trace_now_us(const struct trace *trace)
{
    return trace_time_us(trace, now_ns());
}

static void write_frame(struct trace *trace, const uint8_t *bytes, size_t size)
{
    size_t length = ZSTD_compress2(trace->compressor, trace->frame, sizeof trace->frame, bytes, size);
    if (ZSTD_isError(length)) {
        trace->failure = format_text("cannot compress the trace: %s", ZSTD_getErrorName(length));
        return;
    }
    bool is_first = trace->file.fd < 0;
    if (is_first && (trace->file = trace_file_open(trace->frame, length)).error) {
        trace->failure = trace->file.error;
        return;
    }
    for (size_t done = is_first && trace->file.has_first_frame ? length : 0; done < length;) {
        ssize_t step = write(trace->file.fd, trace->frame + done, length - done);
        if (step < 0 && errno != EINTR) {
            const char *reason = format_text("cannot write %s: %s", trace->file.path, strerror(errno));
            (void)!ftruncate(trace->file.fd, trace->file_size); /* takes back half a frame */
            trace->failure = reason;
            return;
        }
        done += step > 0 ? (size_t)step : 0;
    }
    trace->file_size += (off_t)length;
}

static void place_file(struct trace *trace)
{
    bool is_unwanted = trace->is_unwanted;
    if (is_unwanted == trace->is_withdrawn)
        return;
    if (!trace->failure && is_unwanted)
        trace_file_withdraw(&trace->file);
    else if (!trace->failure && !trace_file_restore(&trace->file, trace->frame, sizeof trace->frame))
        trace->failure = trace->file.error;
    trace->is_withdrawn = is_unwanted;
}

static void empty_buffer(struct trace *trace, struct trace_buffer *buffer)
{
    for (size_t done = 0; done < buffer->size && !trace->failure; done += TRACE_FRAME_BYTES)
        write_frame(trace, buffer->bytes + done, min_u64(buffer->size - done, TRACE_FRAME_BYTES));
    place_file(trace);
    trace->written_position += buffer->size;
    buffer->size = 0;
    eventfd_write(trace->done_fd, 1);
}

static void *write_for_ever(void *context)
{
    struct trace *trace = context;
    for (;;) {
        pthread_mutex_lock(&trace->lock);
        while (!trace->is_flush_wanted && trace_is_in_place(trace))
            pthread_cond_wait(&trace->has_work, &trace->lock);
        struct trace_buffer full = trace->filling;
        trace->filling = trace->emptying;
        trace->emptying = full;
        trace->is_flush_wanted = false;
        pthread_mutex_unlock(&trace->lock);
        empty_buffer(trace, &trace->emptying);
    }
    return NULL;
}

/* A page fault stalls when the job is at its limit, so what a write needs is touched now. */
static struct trace_buffer make_buffer(void)
{
    struct trace_buffer buffer = {.bytes = allocate_zeroed(MOST_PENDING_BYTES + MAX_RECORD_BYTES, 1)};
    for (size_t at = 0; at < TOUCHED_BYTES; at += KIB)
        ((volatile uint8_t *)buffer.bytes)[at] = 0;
    return buffer;
}

int trace_start(struct trace *trace)
{
    pthread_mutex_init(&trace->lock, NULL);
    pthread_cond_init(&trace->has_work, NULL);
    trace->file.fd = -1;
    trace->start_ns = now_ns();
    trace->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    trace->filling = make_buffer();
    trace->emptying = make_buffer();
    memset(trace->frame, 0, TOUCHED_BYTES / 2);
    trace->compressor = ZSTD_createCCtx();
    if (!trace->compressor) {
        trace->failure = "out of memory";
        return trace->done_fd;
    }
    ZSTD_CCtx_setParameter(trace->compressor, ZSTD_c_compressionLevel,
                           environment_sample_bytes() ? COMPRESSION_LEVEL : EVERY_CALL_LEVEL);
    ZSTD_CCtx_setParameter(trace->compressor, ZSTD_c_checksumFlag, 1);

    memcpy(trace->filling.bytes, TRACE_MAGIC, TRACE_MAGIC_SIZE);
    trace->filling.bytes[TRACE_MAGIC_SIZE] = TRACE_VERSION;
    trace->position = trace->filling.size = TRACE_MAGIC_SIZE + 1;

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    trace->has_thread = pthread_create(&thread, &attributes, write_for_ever, trace) == 0;
    pthread_attr_destroy(&attributes);
    return trace->done_fd;
}

/* Locks, and returns where the next record goes; or NULL. Later records build on earlier ones, so none is dropped. */
static uint8_t *begin_record(struct trace *trace)
{
    pthread_mutex_lock(&trace->lock);
    if (trace->filling.size > MOST_PENDING_BYTES && !trace->failure)
        trace->failure = "the trace's storage has stalled";
    return trace->failure ? NULL : trace->filling.bytes + trace->filling.size;
}

static void end_record(struct trace *trace, size_t size)
{
    trace->filling.size += size;
    trace->position += size;
    bool is_full = trace->filling.size >= TRACE_FRAME_BYTES && !trace->is_flush_wanted;
    pthread_mutex_unlock(&trace->lock);
    if (is_full)
        trace_flush(trace);
}

void trace_write(struct trace *trace, enum record_type type, const void *fields)
{
    uint8_t *out = begin_record(trace);
    end_record(trace, out ? record_encode(out, type, fields) : 0);
}

void trace_write_numbers(struct trace *trace, enum record_type type, const uint64_t *numbers, size_t count)
{
    uint8_t *out = begin_record(trace);
    end_record(trace, out ? record_encode_numbers(out, type, numbers, count) : 0);
}

void trace_note(struct trace *trace, uint32_t process, enum note_code code, uint64_t count, const char *text)
{
    trace_write(trace, RECORD_NOTE, &(struct note_record){trace_now_us(trace), process, code, count, text});
}

void trace_note_capacity(struct trace *trace, enum capacity capacity)
{
    if (!(trace->noted_capacities & capacity))
        trace_note(trace, 0, NOTE_CAPACITY, capacity, NULL);
    trace->noted_capacities |= capacity;
}

uint64_t trace_position(const struct trace *trace)
{
    return trace->position;
}

uint64_t trace_flush(struct trace *trace)
{
    if (trace_has_reached(trace, trace->position))
        return trace->position;
    if (!trace->has_thread) { /* under a tight limit on processes */
        empty_buffer(trace, &trace->filling);
        return trace->position;
    }
    pthread_mutex_lock(&trace->lock);
    trace->is_flush_wanted = trace->filling.size > 0;
    pthread_mutex_unlock(&trace->lock);
    pthread_cond_signal(&trace->has_work);
    return trace->position;
}

bool trace_has_reached(const struct trace *trace, uint64_t wanted)
{
    return trace->written_position >= wanted || trace->failure;
}

void trace_want_file(struct trace *trace, bool is_wanted)
{
    if (is_wanted != trace->is_unwanted)
        return;
    pthread_mutex_lock(&trace->lock);
    trace->is_unwanted = !is_wanted;
    pthread_mutex_unlock(&trace->lock);
    if (trace->has_thread)
        pthread_cond_signal(&trace->has_work);
    else
        empty_buffer(trace, &trace->filling);
}

bool trace_is_in_place(const struct trace *trace)
{
    return trace->is_unwanted == trace->is_withdrawn;
}

bool trace_is_congested(const struct trace *trace)
{
    return trace->position - trace->written_position > CONGESTED_BYTES && !trace->failure;
}

const char *trace_failure(const struct trace *trace)
{
    return trace->failure;
}

const char *trace_path(const struct trace *trace)
{
    return trace->written_position && trace->file.path ? trace->file.path : "";
}

const char *trace_path_warning(const struct trace *trace)
{
    return trace->written_position ? trace->file.warning : NULL;
}

char *trace_typed_path(const struct trace *trace)
{
    const char *path = trace_path(trace);
    char *folder = getcwd(NULL, 0);
    if (folder && starts_with(path, folder) && path[strlen(folder)] == '/' && path[strlen(folder) + 1] != '-')
        path += strlen(folder) + 1;
    free(folder);
    return quote_arguments(path, strlen(path));
}

void trace_finish(struct trace *trace)
{
    uint64_t end = trace_flush(trace), deadline_ns = now_ns() + FINISH_WAIT_NS;
    for (eventfd_t count; !trace_has_reached(trace, end) && now_ns() < deadline_ns;
         eventfd_read(trace->done_fd, &count))
        poll(&(struct pollfd){.fd = trace->done_fd, .events = POLLIN}, 1, FINISH_POLL_MS);
}
