/* What the job asked its scheduler for, and how the scheduler ran it. */
#pragma once

#include "trace/facts.h"

/* --mem, --mem-per-cpu or --mem-per-gpu. */
const char *request_option(const struct job_record *job);

/* The option's value in the last directive that sbatch read; or NULL. */
const char *request_directive(const struct facts *facts, const char *name);

/* Whether a directive's value, which may be NULL, is the memory that the job got. */
bool request_is_granted(const struct job_record *job, const char *value);

/* Whether that moment is the job's time limit. */
bool request_ran_out_at(const struct facts *facts, uint64_t time_us);

/* Whether the process only started tasks that run elsewhere, as srun does, so that their memory is in other traces. */
bool starts_tasks_elsewhere(const struct facts *facts, const struct process *process);
