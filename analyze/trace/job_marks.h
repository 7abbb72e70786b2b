/* The marks that a job has made, such as "epoch 3". */
#pragma once

#include "memtrace/containers.h"
#include "memtrace/records.h"

struct job_mark {
    uint64_t time_us, pid;
    uint64_t skipped; /* marks before it that were left out, here or in the trace */
    uint64_t kind;    /* as mark_kind gives it */
    bool is_of_shell;
    char *text;
};

typedef VECTOR(struct job_mark) job_mark_list;

/* Returns its time. Where there are too many, those of the commonest kind are thinned. */
uint64_t job_marks_take(job_mark_list *marks, const struct record *record);

/* Puts them in the order of time. */
void job_marks_finish(job_mark_list *marks);

void job_marks_free(job_mark_list *marks);
