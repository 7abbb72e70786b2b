/* The verdict, and the signs that it rests on. Each sign is a function of the report, which findings put into words. */
#pragma once

#include "explain/report.h"
#include "run/last_words.h"
#include "run/stall.h"

/* What the job's processes held if the scheduler's own polling ended it; else 0. */
uint64_t scheduler_kill_bytes(const struct report *report);

/* Whether the kernel slowed the job down at memory.high. */
bool was_throttled(const struct report *report);

/* A process that failed on a refusal, in a job that went on or ended well; or NULL. */
const struct process *failed_on_refusal(const struct report *report);

/* An srun or mpirun that failed, and whose tasks this trace has not seen; or NULL. */
const struct process *failed_launcher(const struct report *report);

struct last_words report_last_words(const struct report *report);
struct stall report_stall(const struct report *report);

/* A process that failed with as many mappings as the kernel allows, and took the job with it; or NULL. */
const struct process *failed_on_mappings(const struct report *report);

/* A process that ended as one does whose thread has overflowed its stack; or NULL. */
const struct process *failed_on_stack(const struct report *report);

/* Where the limit and the count of kills were out of sight: the largest process, if a SIGKILL ended it; else NULL. */
const struct process *killed_out_of_sight(const struct report *report);

/* Whether the job failed or suffered for want of host memory, in whatever way. It needs no failure and no verdict. */
bool failed_for_memory(const struct report *report);

/* As scripts know it: "own_limit". */
const char *verdict_name(enum verdict verdict);

enum failure failure_find(const struct report *report);

/* The report has its failure. */
enum verdict verdict_find(const struct report *report);
