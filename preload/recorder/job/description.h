/* Writes what is known about the job at its start: the node, the scheduler's identity and request, the directives. */
#pragma once

#include "recorder/output/trace.h"

struct job_facts {
    uint64_t what_if_bytes; /* --limit, or 0 */
    uint64_t ceiling_bytes; /* the request, or else the node's RAM */
    char *warning;          /* about ignored directives, for the job's stderr; or NULL */
    struct job_record job;
    unsigned output_searches; /* that are left, while a batch script's output file is not known */
};

struct job_facts job_describe(struct trace *trace);

/* A task prolog starts the recorder before the script has its output file. Call this when a process has begun: it
 * writes the job's record again once that file is known. */
void job_find_output(struct job_facts *facts, struct trace *trace);
