/* Whose trace it is. That stands in its first two records, so thousands of traces can be sorted into jobs quickly. */
#pragma once

#include "memtrace/records.h"

/* Its strings are interned. */
struct identity {
    struct header_record header;
    struct job_record job; /* `job_id` is empty outside a scheduler */
};

/* False, with an interned sentence in *error, if the file is no trace. */
bool identity_read(const char *path, struct identity *identity, const char **error);

/* Interned: 4711, or 4711_3 for an array's task. Empty outside a scheduler. */
const char *job_id_of(const struct job_record *job);

/* Equal for the steps, nodes and attempts of one job or array task. 0 outside a scheduler. */
uint64_t job_key(const struct header_record *header, const struct job_record *job);

/* The same, and also equal for all the tasks of an array. */
uint64_t array_key(const struct header_record *header, const struct job_record *job);

/* Whether a user who types `id` means this trace: by its job, its array, its task, or one of those and its step. */
bool job_is_called(const struct job_record *job, const char *id);
