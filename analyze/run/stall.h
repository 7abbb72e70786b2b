/* A job that sits at its limit is not always killed. The kernel evicts pages that the job still needs, and the job
 * spends its time on getting them back.
 *
 * A span of time is stalled if the limit was full, the job was faulting in pages that it had had before, and that took
 * most of the span. The kernel says how long it took where it has memory.pressure. Elsewhere it is the time in which
 * none of the job's own code ran. By the kernel's figure, a smaller part is enough if the job ran for less still. */
#pragma once

#include "run/usage_series.h"

struct stall {
    uint64_t from_us; /* since when it has been losing a good part of its time */
    bool is_found;    /* it cost a good part of the run, or lasted until the trace's end */
    bool is_lasting;  /* the latter */
    uint64_t lost_us;
    uint64_t major_faults, refault_bytes;
};

struct stall stall_find(const struct facts *facts, const struct limit *limit, const struct usage_series *usage);
