#include "request.h"

#include "memtrace/directives.h"

enum {
    EARLY_S = 5, /* clocks differ, and the trace starts after the job */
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
        const char *value = directive->state == DIRECTIVE_READ ? directive_value(directive->text, name) : NULL;
        found = value ? value : found;
    }
    return found;
}

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S; 0 for anything else. */
static uint64_t seconds_of(const char *time)
{
    uint64_t parts[3] = {0}, days = 0;
    size_t count = 0;
    bool has_days = false;
    for (char *end; time && count < LENGTH_OF(parts); time = *end == ':' || *end == '-' ? end + 1 : NULL) {
        uint64_t number = min_u64(strtoull(time, &end, 10), UINT32_MAX);
        if (*end == '-' && !has_days) {
            days = number;
            has_days = true;
        } else {
            parts[count++] = number;
        }
    }
    return has_days || count == 3 ? ((days * 24 + parts[0]) * 60 + parts[1]) * 60 + parts[2] : parts[0] * 60 + parts[1];
}

bool request_ran_out_at(const struct facts *facts, uint64_t time_us)
{
    uint64_t at_s = time_us / SECOND_US, limit_s = facts->job.end_unix_s;
    if (limit_s) {
        at_s += facts->header.start_unix_us / SECOND_US;
    } else {
        const char *time = request_directive(facts, "--time");
        limit_s = round_up(seconds_of(time ? time : request_directive(facts, "-t")), 60);
    }
    return limit_s && at_s + EARLY_S >= limit_s && at_s <= limit_s + LATE_S;
}

bool starts_tasks_elsewhere(const struct facts *facts, const struct process *process)
{
    const char *program = process_program(process);
    bool is_mpi = starts_with(program, "mpirun") || starts_with(program, "mpiexec");
    return process_is_of_job(process) && (strcmp(program, "srun") == 0 || (is_mpi && facts->job.nodes > 1));
}
