/* The trace file. Records collect in memory, and a thread of its own compresses and writes them, so that slow storage
 * does not stop the polling. Each write is whole zstd frames: the file is a valid trace at every moment. */
#pragma once

#include "memtrace/records.h"

/* Returns a descriptor that becomes readable whenever a write has finished or failed. */
int trace_start(void);

/* Times in the trace count from its start. */
uint64_t trace_now_us(void);
uint64_t trace_time_us(uint64_t monotonic_ns);

void trace_write(enum record_type type, const void *fields);
void trace_write_numbers(enum record_type type, const uint64_t *numbers, size_t count);
void trace_note(uint32_t process, enum note_code code, uint64_t count, const char *text);

/* The bytes of records so far, before compression. */
uint64_t trace_position(void);

/* Asks for everything so far to be written, and returns the position to wait for. */
uint64_t trace_flush(void);
bool trace_has_reached(uint64_t position);

/* Storage is falling behind: write only what cannot be left out. */
bool trace_is_congested(void);

/* Why nothing more can be written, or NULL. */
const char *trace_failure(void);

/* Valid once something has been written. The warning says why the path is not the one asked for, or is NULL. */
const char *trace_path(void);
const char *trace_path_warning(void);

/* Writes what is left, and waits for that within a bound. */
void trace_finish(void);
