/* Names and creates the trace file. docs/reference.md gives the rules. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* Strings are new, or NULL. */
struct trace_file {
    int fd;
    char *path, *warning, *error;
    bool has_first_frame, is_withdrawn;
};

/* Where the file system allows, the file appears with its first frame in it, so that a kill leaves no empty one. */
struct trace_file trace_file_open(const void *first_frame, size_t size);

/* Removes the file's name, if that still leads to it and it is a plain file. It stays open. */
void trace_file_withdraw(struct trace_file *output);

/* Makes it anew under its name, as a copy. `buffer` is for that. Sets `error` if it fails. */
bool trace_file_restore(struct trace_file *output, void *buffer, size_t size);
