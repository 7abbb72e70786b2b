/* Many jobs as rows and totals. Only one job's reports are in memory at a time. */
#pragma once

#include "job/merge.h"
#include "site/job_row.h"

struct total {
    const char *name; /* a row's */
    uint64_t jobs, out_of_memory;
    double requested_gib_hours, unused_gib_hours;
};

typedef VECTOR(struct total) total_list;

struct summary {
    VECTOR(struct job_row) rows; /* in the order of their start */
    VECTOR(char *) errors;       /* a sentence for each trace that could not be read */
    uint64_t trace_count;        /* of those that could */
    struct total all;
    total_list by_state, by_cause; /* most jobs first. Causes are those of jobs that ran out of memory */
    total_list by_user, by_name;   /* most unused memory first */
};

typedef void progress_teller(const char *activity, size_t done, size_t total);

/* Leaves out the jobs whose traces were all last written before `since_unix_s`. It ends all interned strings, the paths
 * too. */
struct summary summary_read(const path_list *paths, uint64_t since_unix_s, progress_teller *tell_progress);
void summary_free(struct summary *summary);

void total_add(struct total *sum, const struct total *part);
