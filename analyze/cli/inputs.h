/* Which traces the user means. */
#pragma once

#include "cli/folders.h"

struct inputs {
    char *const *arguments; /* traces, folders, job ids, and Slurm's output files */
    size_t count;
    const char *job_id; /* --job, or NULL */
    uint64_t newest;    /* with neither: the job that the first search found. Later ones keep to it */
};

/* A file that is named twice counts once. Returns an interned sentence if there is no trace, or NULL. */
const char *inputs_find(struct inputs *inputs, path_list *paths);

/* Drops the traces of other jobs. One that does not open stays if it is named after this job. */
void paths_keep_job(path_list *paths, const char *job_id);
