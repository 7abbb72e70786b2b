/* Finds the large files that one process reads, and writes how far it has come in them. */
#pragma once

#include "recorder/activity/progress.h"
#include "recorder/ingest/processes.h"

/* All zeroes is a new one. */
struct inputs {
    VECTOR(struct input) files;
    VECTOR(uint64_t) finished; /* hashes of paths: to read one again is no progress */
    struct read_counts counts; /* at the end of the last look */
    uint64_t early_bytes;      /* the count at its start */

    /* Descriptors and mappings are searched in rounds, a few in each look. */
    long next_descriptor;
    uint64_t round_bytes, previous_round_bytes; /* the count as each round of descriptors began */
    uint64_t next_address;
    uint64_t newest_mapping_us, round_mapping_us; /* the newest seen: so far, and as the round began */
    uint64_t mappings_since_us;                   /* those up to here have all been seen */
};

void inputs_look(struct inputs *inputs, struct trace *trace, const struct process *process);
void inputs_free(struct inputs *inputs);
