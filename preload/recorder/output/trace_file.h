/* Names and creates the trace file. docs/reference.md gives the rules. */
#pragma once

#include "memtrace/scheduler.h"

/* Strings are new, or NULL. */
struct trace_file {
    int fd;
    char *path, *warning, *error;
    bool has_first_frame;
};

/* Where the file system allows, the file appears with its first frame in it, so that a kill leaves no empty one. */
struct trace_file trace_file_open(const void *first_frame, size_t size);

/* What names a trace. */
struct name_facts {
    struct job_identity job;
    const char *host, *user;
    const char *unique;                  /* stands in for the job id outside a scheduler */
    const char *node_index, *first_rank; /* within the step; may be NULL */
    bool has_many_nodes;
};

/* The file name for a pattern, or for NULL the default name. A new string. */
char *trace_file_name(const char *pattern, const struct name_facts *facts);
