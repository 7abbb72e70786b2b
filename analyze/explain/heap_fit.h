/* Whether a program's own idea of how much it may take fits the job's limit. */
#pragma once

#include "explain/report.h"

enum heap_origin {
    HEAP_FROM_FLAG,
    HEAP_FROM_PERCENTAGE,
    HEAP_FROM_NODE,
    HEAP_FROM_SEVERAL,        /* programs side by side, each with a fixed size */
    HEAP_FROM_SEVERAL_SHARES, /* or some with a share of the limit, which a larger limit raises too */
};

struct oversized_heap {
    const struct process *process; /* NULL if there is none */
    enum heap_origin origin;
    uint64_t bytes;      /* that it may take; 0 for a percentage */
    uint64_t room_bytes; /* what the rest of the job leaves of the limit */
    uint64_t count;      /* of several programs, where `process` has the largest setting and `bytes` is the sum */
};

struct oversized_heap oversized_heap_find(const struct report *report);

/* What the process lets itself take, by its flag or by its share of the limit; 0 if that is not known. */
uint64_t heap_allowed_bytes(const struct report *report, const struct process *process);

/* A process whose last words were that its heap was full; or NULL. Where they are not known, one that failed after it
 * had used all of its heap, which is no proof: garbage fills a heap too. */
const struct process *full_heap_find(const struct report *report);

/* What the job's other processes leave of the limit. */
uint64_t heap_room_bytes(const struct report *report, const struct process *process);
