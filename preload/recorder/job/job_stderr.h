/* The job's stderr, for a recorder that has no launcher to speak through. It is only ever borrowed for a moment: to
 * hold it would keep a pipe open. */
#pragma once

#include "recorder/ingest/processes.h"

struct job_stderr {
    int place; /* -1, or O_PATH, which is no writer: a pipe's reader still sees its end */
    uint64_t next_us;
    uint64_t last_id; /* of the newest process that it knows of */
};

/* Notes where it leads while that can be seen, which a dying process no longer shows. Cheap enough for every poll. */
void job_stderr_remember(struct job_stderr *stream, const struct processes *processes);

/* A descriptor to write to and close, or -1. */
int job_stderr_open(struct job_stderr *stream, const struct processes *processes);

/* The same from a copy of `place`, which may be -1. */
int job_stderr_open_place(int place);
