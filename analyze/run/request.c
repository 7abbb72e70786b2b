#include "run/request.h"

#include "base/intern.h"
#include "memtrace/directives.h"
#include "memtrace/units.h"

enum {
    EARLY_S = 5, /* clocks differ */
    LATE_S = 180 /* Slurm checks time limits every half minute, and waits as long again before SIGKILL */
};

const char *request_option(const struct job_record *job)
{
    return job->request_basis == REQUEST_PER_CPU   ? "--mem-per-cpu"
           : job->request_basis == REQUEST_PER_GPU ? "--mem-per-gpu"
                                                   : "--mem";
}

const char *request_directive(const struct facts *facts, const char *name)
{
    const char *found = NULL;
    FOR_EACH (directive, &facts->directives) {
        struct directive_word value = directive_value(directive->text, name);
        found = directive->state == DIRECTIVE_READ && value.start ? intern_text(value.text) : found;
    }
    return found;
}

bool request_ran_out_at(const struct facts *facts, uint64_t time_us)
{
    uint64_t at_s = (facts->header.start_unix_us + time_us) / SECOND_US, limit_s = facts->job.end_unix_s;
    return limit_s && at_s + EARLY_S >= limit_s && at_s <= limit_s + LATE_S;
}

bool starts_tasks_elsewhere(const struct facts *facts, const struct process *process)
{
    const char *program = process_program(process);
    bool is_mpi = starts_with(program, "mpirun") || starts_with(program, "mpiexec");
    return process_is_of_job(process) && (strcmp(program, "srun") == 0 || (is_mpi && facts->job.nodes > 1));
}

bool request_is_granted(const struct job_record *job, const char *value)
{
    uint64_t bytes;
    return value && parse_size(value, MIB, &bytes) && bytes == job->request_each_bytes;
}
