/* Streams the records of a trace, compressed or not, as far as they are whole. */
#pragma once

#include <sys/types.h>

#include "memtrace/records.h"

struct reader;

/* NULL, with an interned sentence in *error, if the file is no trace that this release can read. */
struct reader *reader_open(const char *path, const char **error);
void reader_close(struct reader *reader);

/* Has `observe` called now and then by every reader, with how many passes it has finished and its place in the file. */
void reader_observe_progress(void (*observe)(unsigned passes, uint64_t offset_bytes, uint64_t size_bytes));

/* Otherwise RECORD_CALLS comes without its numbers. */
void reader_include_calls(struct reader *reader);

/* The next record, valid until the next call; NULL at the end. */
const struct record *reader_next(struct reader *reader);

/* How many records this pass has returned. */
uint64_t reader_count(const struct reader *reader);

/* Starts another pass, which ends where the first did even if the file has grown. */
void reader_rewind(struct reader *reader);

/* Ends the trace before the record that was just returned. */
void reader_reject(struct reader *reader, const char *reason);

/* Why the records ended early, as in "the trace is cut off"; or NULL. */
const char *reader_damage(const struct reader *reader);

/* After a whole pass: a name by which reader_open finds the next trace in the same file, interned; or NULL. */
const char *reader_following(const struct reader *reader);

/* Whether a recorder had the file open when the reader did. */
bool reader_is_growing(const struct reader *reader);
uid_t reader_owner(const struct reader *reader);
