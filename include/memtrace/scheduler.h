/* The job's identity, as the batch scheduler states it in the environment. May be used inside a hook. */
#pragma once

#include "memtrace/base.h"

/* Strings point into the environment, and are empty where a value does not apply. */
struct job_identity {
    const char *scheduler; /* slurm, pbs, lsf, sge or kubernetes */
    const char *job_id, *job_name;
    const char *array_job_id, *array_task;
    const char *step, *restart, *node;
    const char *submit_folder;
    bool is_batch_job; /* all its processes on a node share a recorder */
};

struct job_identity job_identity(void);

/* The scheduler's word for it, or the shell's; else empty. */
const char *user_name(void);

/* The variable's value if it is a plain decimal number, else `fallback`. */
uint64_t environment_number(const char *name, uint64_t fallback);
