/* The trace file. Records collect in memory, and a thread of its own compresses and writes them, so that slow storage
 * does not stop the polling. Each write is whole zstd frames: the file is a valid trace at every moment. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <zstd.h>

#include "memtrace/records.h"
#include "recorder/output/trace_file.h"

#define TRACE_FRAME_BYTES (128 * KIB) /* before compression; one block of zstd */

struct trace_buffer {
    uint8_t *bytes;
    size_t size;
};

struct trace {
    unsigned noted_capacities;
    uint64_t start_ns, position;
    bool has_thread;
    int done_fd;

    /* The main thread fills one buffer while the writer empties the other. They swap under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct trace_buffer filling, emptying;
    bool is_flush_wanted;
    atomic_bool is_unwanted, is_withdrawn; /* what the main thread asks for, and what the writer has done */
    _Atomic uint64_t written_position;
    _Atomic(const char *) failure;

    /* The writer's own. */
    struct trace_file file;
    off_t file_size;
    ZSTD_CCtx *compressor;
    uint8_t frame[ZSTD_COMPRESSBOUND(TRACE_FRAME_BYTES)];
};

/* Returns a descriptor that becomes readable whenever a write has finished or failed. The thread never ends, so `trace`
 * must last as long as the process. */
int trace_start(struct trace *trace);

/* Times in the trace count from its start. */
uint64_t trace_now_us(const struct trace *trace);
uint64_t trace_time_us(const struct trace *trace, uint64_t monotonic_ns);

void trace_write(struct trace *trace, enum record_type type, const void *fields);
void trace_write_numbers(struct trace *trace, enum record_type type, const uint64_t *numbers, size_t count);
void trace_note(struct trace *trace, uint32_t process, enum note_code code, uint64_t count, const char *text);
void trace_note_capacity(struct trace *trace, enum capacity capacity);

/* The bytes of records so far, before compression. */
uint64_t trace_position(const struct trace *trace);

/* Asks for everything so far to be written, and returns the position to wait for. */
uint64_t trace_flush(struct trace *trace);
bool trace_has_reached(const struct trace *trace, uint64_t position);

/* Has the file's name taken away, or given back. Records are written to it either way. */
void trace_want_file(struct trace *trace, bool is_wanted);

/* Whether that has been done. */
bool trace_is_in_place(const struct trace *trace);

/* Storage is falling behind: write only what cannot be left out. */
bool trace_is_congested(const struct trace *trace);

/* Why nothing more can be written, or NULL. */
const char *trace_failure(const struct trace *trace);

/* Valid once something has been written. The warning says why the path is not the one asked for, or is NULL. */
const char *trace_path(const struct trace *trace);
const char *trace_path_warning(const struct trace *trace);

/* A new string: the path as the user would type it. */
char *trace_typed_path(const struct trace *trace);

/* Writes what is left, and waits for that within a bound. */
void trace_finish(struct trace *trace);
