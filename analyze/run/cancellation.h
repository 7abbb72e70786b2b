/* Whether the scheduler ended the job, and why.
 *
 * Slurm kills the recorder with the job, so the trace cannot say. But Slurm writes its reason into the job's output,
 * whose path the trace has. Without that file, the job's end time still shows a time limit.
 */
#pragma once

#include "run/outcome.h"

enum cancellation {
    CANCELLATION_NONE,
    CANCELLATION_TIME_LIMIT,
    CANCELLATION_BY_HAND,
    CANCELLATION_PREEMPTED,
    CANCELLATION_REQUEUED,
    CANCELLATION_NODE_FAILURE
};

enum cancellation cancellation_find(const struct facts *facts, const struct outcome *outcome);

/* As scripts know it: "time-limit". NULL for CANCELLATION_NONE. */
const char *cancellation_name(enum cancellation reason);

/* What follows the job's name: "was cancelled". */
const char *cancellation_phrase(enum cancellation reason);
