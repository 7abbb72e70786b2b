/* A snapshot measures who holds what in every process. */
#pragma once

#include "memtrace/records.h"

/* Before the job begins. */
void snapshot_start(void);

/* `cgroup` is a fresh reading of the limiting cgroup, or NULL without one. Returns false if a large process is in the
 * middle of exiting: its memory is still charged, but can no longer be seen. */
bool snapshot_take(const struct reading_record *cgroup);

/* Writes what has changed since the last snapshot, the reading that goes with it, and the snapshot record. */
void snapshot_write(const struct reading_record *reading);

/* Writes the large blocks that no snapshot has seen; if asked, the samples too. */
void snapshot_write_late_blocks(bool with_samples);

/* The job's own memory, shared pages counted once. With `refresh`, each process's size is read anew. */
uint64_t snapshot_own_bytes(bool refresh);

/* By how much that figure may have risen unseen since the last snapshot, by copy-on-write or shared memory. */
uint64_t snapshot_own_doubt_bytes(void);

/* Whether snapshot_own_bytes takes a rise in the node's shared memory for the job's, until the next snapshot. */
bool snapshot_guesses_shared_memory(void);
