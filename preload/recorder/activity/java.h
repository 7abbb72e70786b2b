/* Follows the heap of each JVM, from outside. */
#pragma once

#include "recorder/ingest/processes.h"

enum { JAVA_FILE_BYTES = 64 << 10 }; /* the file has 32 KiB, unless the JVM is told otherwise */

struct java_watch {
    struct table machines; /* by the process's id */
    char file[JAVA_FILE_BYTES];
};

/* Call it at every poll. */
void java_watch_poll(struct java_watch *watch, struct processes *processes);
