/* The files that a process's stderr and stdout lead to, and which part of them is its own.
 *
 * No descriptor is held, as it would keep a deleted file alive. Until a process fails, the files themselves are left
 * alone: /proc says where they are, and how far they are written. */
#pragma once

#include <sys/types.h>

#include "memtrace/phrases.h"
#include "memtrace/records.h"

#define OUTPUTS_AGE_US (30 * SECOND_US) /* a program that fails is gone within this, core dump and all */

struct output {
    bool is_seen;         /* the process still had the descriptor */
    char *path;           /* NULL for a pipe, a terminal or the like */
    uint64_t inode;       /* 0 where the kernel does not say */
    uint64_t start;       /* what lies before this is an earlier step's or job's */
    uint64_t recent_from; /* what lies before this, the process has survived */
    uint64_t aged_to;     /* the end at the last call of outputs_age */
};

struct outputs {
    struct output streams[2]; /* stderr, and then stdout */
};

struct outputs outputs_find(pid_t pid);

/* For a child of fork. */
struct outputs outputs_copy(const struct outputs *parent);

/* After exec. Takes over what is known of the same files, or of any if the process was too quick to be seen. */
void outputs_continue(struct outputs *outputs, const struct outputs *earlier);

/* The process has survived what was said before this child started. */
void outputs_note_child(struct outputs *outputs, const struct outputs *child);

/* Call it every OUTPUTS_AGE_US. The process has survived what it said before the previous call. */
void outputs_age(struct outputs *outputs, pid_t pid);

/* False if no output is a regular file that can be read. The phrases are read when there is first something to search.
 */
bool outputs_read_last_words(const struct outputs *outputs, struct phrases *phrases, struct words_record *words);

void outputs_free(struct outputs *outputs);
