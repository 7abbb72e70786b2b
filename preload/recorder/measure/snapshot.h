/* A snapshot measures who holds what in every process. */
#pragma once

#include "recorder/measure/pinned_files.h"
#include "recorder/measure/shared_memory.h"
#include "recorder/measure/untraced.h"

/* The job's shared memory and the node's, at the last snapshot. */
struct shmem_figures {
    uint64_t job_bytes, node_bytes;
    uint64_t most_written_bytes; /* by the job's processes, to files of any kind */
    bool is_filling;             /* the job's part made most of the last rise */
};

struct snapshots {
    struct trace *trace;
    struct processes *processes;
    uint64_t taken_us, written_us; /* when the last one began, and the last that was written */
    uint64_t drained_us, count;
    uint64_t user_ticks;                    /* of all processes so far */
    struct table job_measured, job_written; /* the holdings that belong to no one process */
    struct shmem_figures shmem;
    struct untraced untraced;
    struct region_list regions;
    struct shared_memory shared;
    struct pinned_files pinned_files;
};

/* Before the job begins. */
void snapshots_start(struct snapshots *snapshots, struct processes *processes);

/* `cgroup` is a fresh reading of the limiting cgroup, or NULL without one. Returns false if a large process is in the
 * middle of exiting: its memory is still charged, but can no longer be seen. */
bool snapshot_take(struct snapshots *snapshots, const struct cgroups *cgroups, const struct reading_record *cgroup);

/* Writes what has changed since the last snapshot, the reading that goes with it, and the snapshot record. */
void snapshot_write(struct snapshots *snapshots, const struct reading_record *reading);

/* Writes the large blocks that no snapshot has seen; if asked, the samples too. */
void snapshot_write_late_blocks(struct snapshots *snapshots, bool with_samples);

/* The job's own memory, shared pages counted once. With `refresh`, each process's size is read anew. */
uint64_t snapshot_own_bytes(struct snapshots *snapshots, bool refresh);

/* By how much that figure may have risen unseen since the last snapshot, by copy-on-write or shared memory. */
uint64_t snapshot_own_doubt_bytes(const struct snapshots *snapshots);

/* Whether snapshot_own_bytes takes a rise in the node's shared memory for the job's, until the next snapshot. */
bool snapshot_guesses_shared_memory(const struct snapshots *snapshots);

/* The size of the files that are registered with a GPU now. */
uint64_t snapshot_pinned_file_bytes(struct snapshots *snapshots);
