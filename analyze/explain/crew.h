/* The job's workers: processes that run one program side by side, and have a like size. */
#pragma once

#include "explain/report.h"

/* All zeroes where no two workers hold most of the memory together, or much of it and the crossing. */
struct crew {
    const struct process *member; /* the largest */
    uint64_t count, bytes;        /* at the report's moment */
    uint64_t full_bytes;          /* the most that one is known to need */
};

struct crew crew_find(const struct report *report);

/* How many fit under the limit, if the whole crew needs what the report advises. Less than the crew's count. */
uint64_t crew_fitting(const struct report *report, const struct crew *crew);
