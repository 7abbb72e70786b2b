/* Adds records to the end of a finished trace, wholly or not at all. Errors are interned sentences. */
#pragma once

#include <sys/stat.h>

#include "memtrace/containers.h"
#include "memtrace/records.h"

struct appender {
    const char *path;
    int fd;
    int write_error; /* an errno, if the trace could be opened only for reading */
    bool has_locks;  /* whether its file system can say that a recorder has it */
    struct stat file;
    VECTOR(uint8_t) pending;
};

/* Waits this long for the recorder to leave. What the caller then reads of the trace must end with a whole record. */
const char *appender_open(struct appender *appender, const char *path, uint64_t patience_ns);
void appender_close(struct appender *appender);

void appender_add(struct appender *appender, enum record_type type, const void *fields);

/* Writes what was added, unless somebody else has changed the trace since it was opened. */
const char *appender_commit(struct appender *appender);

/* Writes the records to stdout instead, uncompressed. */
void appender_print(struct appender *appender);
