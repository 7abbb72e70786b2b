/* Names and creates the trace file. docs/reference.md gives the rules. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* Strings are new, or NULL. */
struct trace_file {
    int fd;
    char *path, *warning, *error;
    bool has_first_frame;
};

/* Where the file system allows, the file appears with its first frame in it, so that a kill leaves no empty one. */
struct trace_file trace_file_open(const void *first_frame, size_t size);
