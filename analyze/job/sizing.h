/* Which traces get one --mem.
 *
 * A request is made once for all the steps, nodes and attempts of a job, and for all the tasks of an array, so these
 * are sized together. So are like jobs: those of one user and one name that run the same program or script. Any other
 * job is sized by itself. Of each such batch, the domain that needs the most speaks, with its own figures.
 */
#pragma once

#include "job/job.h"

/* Fills in each report's `attempts`, and the number of jobs. */
void job_count_attempts(struct job *job);

/* Fills in each domain's `neediest`, and what the job says of its first batch. The domains are in their final order. */
void job_size(struct job *job);

/* Whether `more` would have the job ask for more than `advice`. Growth without end asks for more than any figure. */
bool advice_exceeds(const struct advice *more, const struct advice *advice);

/* The same for all traces of one job or array task; outside a scheduler, for one trace. */
uint64_t report_job_key(const struct report *report);

/* Interned: "solver", or "python train.py". */
const char *report_program(const struct report *report);
