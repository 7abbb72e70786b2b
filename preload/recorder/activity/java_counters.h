/* The counters that a HotSpot JVM keeps in a mapped file for jstat: its flags, its heap and its collections. */
#pragma once

#include "memtrace/base.h"

enum java_collector { JAVA_YOUNG, JAVA_FULL, JAVA_CONCURRENT, JAVA_COLLECTORS };

struct java_counters {
    const char
        *arguments; /* in the file's bytes, from all places in the order in which they count; NULL if it has none */
    uint64_t most_bytes; /* of the heap */
    uint64_t old_bytes;  /* in use, without the space of new objects */
    bool has_full_collector;
    struct {
        uint64_t count, entry_ticks, exit_ticks;
    } collectors[JAVA_COLLECTORS];
};

/* False unless this is such a file, of a JVM that has started. It may hold anything. */
bool java_counters_parse(const char *file, size_t size, struct java_counters *counters);
