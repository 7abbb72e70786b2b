/* Whether use was rising as an input file was read, and what the rest of that file would have taken. */
#pragma once

#include "ledger/ledger.h"
#include "run/usage_series.h"

/* All zeroes where it was not. */
struct loading {
    struct input input;
    uint64_t gained_bytes; /* by the job, during this pass over the file */
    uint64_t more_bytes;   /* at the same rate, for what is left */
};

/* Of the files that this process was still reading at that time, the one during which the job gained most. */
struct loading loading_find(const struct ledger *ledger, const struct usage_series *usage, uint64_t pid,
                            uint64_t until_us);
