/* The last words of a Slurm step. Its tasks write to pipes, and srun copies what comes to its own stderr, which in a
 * batch job is a file. That can be read on srun's node, and is this step's alone if the job has no other srun. */
#pragma once

#include "recorder/ingest/processes.h"

struct step_output {
    bool is_sought;
    pid_t srun; /* 0 if there is nothing to read, or nothing more */
    struct outputs outputs;
    uint64_t aged_us;
    uint32_t failed_process; /* the command whose words are on their way; or 0 */
    uint64_t failed_us;
};

/* Before a command starts whose stderr is no file. */
void step_output_find(struct step_output *step);

void step_output_note_failure(struct step_output *step, const struct trace *trace, uint32_t process);

/* Call it often. Writes the words when they have had time to arrive, and returns true until then. */
bool step_output_is_awaited(struct step_output *step, struct trace *trace);
