/* --store-symbols: puts function names and lines into a trace, so that it no longer needs the job's binaries. */
#pragma once

#include "memtrace/containers.h"

struct stored {
    const char *error; /* an interned sentence, or NULL */
    uint64_t added_addresses, known_addresses;
    VECTOR(const char *) missing; /* binaries with addresses that are still nameless, and that are gone or rebuilt */
};

/* A quick run follows every job, so it stores what matters most in the time that the job's length and end allow. */
struct stored store_symbols(const char *path, bool is_quick);

/* A quick run for a recorder that is still writing the trace: the records go to stdout, and it stores them itself. */
void print_symbols(const char *path);
