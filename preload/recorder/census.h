/* A census measures who holds what in every process. Written to the trace, it is a snapshot. */
#pragma once

#include "memtrace/records.h"

/* Before the job begins. */
void census_start(void);

/* `cgroup` is a fresh reading of the limiting cgroup, or NULL without one. Returns false if a large process is in the
 * middle of exiting: its memory is still charged, but can no longer be seen. */
bool census_take(const struct reading_record *cgroup);

/* Writes what has changed since the last snapshot, the reading that goes with it, and the snapshot record. */
void census_write(const struct reading_record *reading);

/* Writes the large blocks that no snapshot has seen; if asked, the samples too. */
void census_write_late_blocks(bool with_samples);

/* The job's own memory, shared pages counted once. With `refresh`, each process's size is read anew. */
uint64_t census_own_bytes(bool refresh);

/* By how much that figure may have risen unseen since the last census, by copy-on-write or shared memory. */
uint64_t census_own_doubt_bytes(void);

/* Whether census_own_bytes takes a rise in the node's shared memory for the job's, until the next census. */
bool census_is_guessing(void);
