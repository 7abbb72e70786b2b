#include "memtrace/scheduler.h"

#include <stdlib.h>

static const char *value_of(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value ? value : "";
}

uint64_t environment_number(const char *name, uint64_t fallback)
{
    const char *text = value_of(name);
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return fallback;
    uint64_t number = 0;
    for (; *text; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

const char *user_name(void)
{
    return value_of(*value_of("SLURM_JOB_USER") ? "SLURM_JOB_USER" : *value_of("USER") ? "USER" : "LOGNAME");
}

/* The batch script's step is unset up to Slurm 25.11, and negative from 26.05. */
static const char *slurm_step(void)
{
    const char *step = value_of("SLURM_STEP_ID");
    if (!*step)
        step = value_of("SLURM_STEPID");
    if (!*step || strcmp(step, "-5") == 0)
        return "batch";
    if (strcmp(step, "-4") == 0)
        return "extern";
    return strcmp(step, "-6") == 0 || strcmp(step, "4294967290") == 0 ? "interactive" : step;
}

struct job_identity job_identity(void)
{
    /* `marker` tells a job from a shell that merely has a variable with a common name. */
    static const struct {
        const char *scheduler, *marker, *job_id, *job_name, *array_job_id, *array_task, *restart, *node, *folder;
    } schedulers[] = {
        {"slurm", "SLURM_JOB_ID", "SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID",
         "SLURM_RESTART_COUNT", "SLURMD_NODENAME", "SLURM_SUBMIT_DIR"},
        {"pbs", "PBS_JOBID", "PBS_JOBID", "PBS_JOBNAME", NULL, "PBS_ARRAY_INDEX", NULL, NULL, "PBS_O_WORKDIR"},
        {"lsf", "LSB_JOBID", "LSB_JOBID", "LSB_JOBNAME", "LSB_JOBID", "LSB_JOBINDEX", NULL, NULL, "LS_SUBCWD"},
        {"sge", "SGE_O_WORKDIR", "JOB_ID", "JOB_NAME", "JOB_ID", "SGE_TASK_ID", NULL, NULL, "SGE_O_WORKDIR"},
        {"kubernetes", "KUBERNETES_SERVICE_HOST", "HOSTNAME", NULL, NULL, "JOB_COMPLETION_INDEX", NULL, NULL, NULL},
    };
    for (size_t i = 0; i < LENGTH_OF(schedulers); i++) {
        if (!*value_of(schedulers[i].marker) || !*value_of(schedulers[i].job_id))
            continue;
        const char *name = schedulers[i].scheduler, *task = value_of(schedulers[i].array_task);
        if (strcmp(task, "undefined") == 0 || (strcmp(name, "lsf") == 0 && strcmp(task, "0") == 0))
            task = ""; /* what SGE and LSF say outside an array */
        return (struct job_identity){
            .scheduler = name,
            .job_id = value_of(schedulers[i].job_id),
            .job_name = value_of(schedulers[i].job_name),
            .array_job_id = *task ? value_of(schedulers[i].array_job_id) : "",
            .array_task = task,
            .step = strcmp(name, "slurm") == 0 ? slurm_step() : "",
            .restart = value_of(schedulers[i].restart),
            .node = value_of(schedulers[i].node),
            .submit_folder = value_of(schedulers[i].folder),
            .is_batch_job = strcmp(name, "kubernetes") != 0,
        };
    }
    return (struct job_identity){"", "", "", "", "", "", "", "", "", false};
}
