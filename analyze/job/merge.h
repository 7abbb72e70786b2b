/* Reads traces, puts the worst first, and merges those that share a limit. */
#pragma once

#include "job/job.h"

typedef VECTOR(const char *) path_list;

/* Only the first domain is sure to have a timeline. */
struct job job_read(const path_list *paths, const struct question *question);
void job_free(struct job *job);

/* Whether memory, the host's or a GPU's, ended the run or one of its processes. */
bool report_has_suffered(const struct report *report);

/* The same, or whether it ended badly in another way. */
bool report_has_died(const struct report *report);
