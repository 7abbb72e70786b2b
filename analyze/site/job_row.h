/* One job as one row of a site's summary. A row owns its strings, so it outlasts the reports that it was made from. */
#pragma once

#include "job/job.h"

enum row_text {
    ROW_ID, /* 4711 or 4711_3; outside a scheduler, the trace's name */
    ROW_JOB_ID,
    ROW_ARRAY_JOB_ID,
    ROW_ARRAY_TASK,
    ROW_USER,
    ROW_ACCOUNT,
    ROW_PARTITION,
    ROW_JOB_NAME,
    ROW_PROGRAM,
    ROW_CAUSE,   /* a finding's id where memory ended the job, or the scheduler's reason for ending it */
    ROW_HOLDER,  /* what crossed the limit, or else the largest */
    ROW_MESSAGE, /* that finding's */
    ROW_TRACE,   /* the one that decided the outcome */
    ROW_TEXT_COUNT
};

struct job_row {
    char *texts[ROW_TEXT_COUNT]; /* NULL where not known */
    enum outcome_kind outcome;
    enum verdict verdict;
    bool is_running, is_out_of_memory;
    uint64_t start_unix_us, duration_us; /* the duration is summed over attempts */
    uint64_t attempts, nodes, traces;
    uint64_t request_bytes, peak_bytes; /* the largest on any node; 0 where not known */

    /* Summed over nodes and attempts: the request, and its part above the node's peak, for as long as the job ran. They
     * are known once a job with a request has ended. */
    bool has_usage;
    double requested_gib_hours, unused_gib_hours;

    struct advice advice; /* without its interned texts */
};

/* All the job's domains are of one job or array task, and it has at least one. */
struct job_row job_row_of(const struct job *job);
void job_row_free(struct job_row *row);

/* The scheduler's name for the job, or else its program. */
const char *job_row_name(const struct job_row *row);

/* One word for how it ended: out_of_memory, running, or the outcome's name. */
const char *job_row_state(const struct job_row *row);
