/* The largest rows of the ledger, at moments spread over the run. */
#pragma once

#include "ledger/ledger.h"

struct timeline_entry {
    uint32_t row; /* an index into the timeline's rows */
    uint32_t processes;
    uint64_t resident_bytes, requested_bytes, blocks;
    uint64_t largest_bytes; /* in one process; all of it for shared memory, which belongs to none */
    uint64_t call_us;       /* since when a thread had been in one call of the row's line; 0 if none was there */
    uint64_t asked_bytes;   /* as holder_asked_bytes has it */
    uint64_t fill_per_mille;
};

struct moment {
    uint64_t time_us, used_bytes, cache_bytes;
    uint64_t user_us;                      /* as in the ledger */
    uint64_t threads;                      /* in the whole job */
    const struct stack *running;           /* the thread with the most telling line; NULL if none was seen */
    VECTOR(struct timeline_entry) entries; /* largest first */
};

struct timeline {
    holder_list rows; /* each as it was at its largest */
    VECTOR(struct moment) moments;
    struct table indexes; /* by row_key */
};

void timeline_add(struct timeline *timeline, const struct ledger *ledger);
void timeline_free(struct timeline *timeline);

/* All zeroes if the row was not among the largest then. */
struct timeline_entry moment_entry(const struct moment *moment, size_t row);

/* When the row first had more than so much in RAM, or UINT64_MAX. */
uint64_t timeline_first_held_us(const struct timeline *timeline, const struct holder *row, uint64_t bytes);
