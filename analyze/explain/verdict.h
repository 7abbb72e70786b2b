/* The verdict, and the signs that it rests on. Each sign is a function of the report, which findings put into words. */
#pragma once

#include "explain/report.h"

/* What the job's processes held if the scheduler's own polling ended it; else 0. */
uint64_t scheduler_kill_bytes(const struct report *report);

/* Whether the kernel slowed the job down at memory.high. */
bool was_throttled(const struct report *report);

/* A process that failed on a refusal, in a job that went on or ended well; or NULL. */
const struct process *failed_on_refusal(const struct report *report);

/* An srun or mpirun that failed, and whose tasks this trace has not seen; or NULL. */
const struct process *failed_launcher(const struct report *report);

enum failure failure_find(const struct report *report);

/* The report has its failure. */
enum verdict verdict_find(const struct report *report);
