#include "recorder/job/step_output.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/phrases.h"
#include "memtrace/scheduler.h"

#define FORWARDING_US (200 * MILLISECOND_US) /* from a task through slurmstepd and srun to the file, on one node */
#define BUSY_FORWARDING_US (4 * SECOND_US)   /* on one that is overloaded; the launcher waits a second longer */

static bool is_srun(pid_t pid, struct process_stat *stat)
{
    return read_process_stat(pid, stat) && strcmp(stat->name, "srun") == 0;
}

static bool is_of_job(pid_t pid, const char *job_id)
{
    static const char key[] = "SLURM_JOB_ID=";
    struct file_text environment;
    file_text_read_process(&environment, pid, "environ");
    bool is_found = false;
    for (const char *at = environment.text; at < environment.text + environment.length; at += strlen(at) + 1)
        is_found |= starts_with(at, key) && strcmp(at + strlen(key), job_id) == 0;
    file_text_free(&environment);
    return is_found;
}

/* 0 if the job has none on this node, or several. Each srun has a helper of the same name as its child. */
static pid_t find_only_srun(void)
{
    const char *job_id = getenv("SLURM_JOB_ID");
    DIR *folder = job_id ? opendir("/proc") : NULL;
    pid_t found = 0;
    unsigned count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat owner;
        struct process_stat stat;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && fstatat(dirfd(folder), entry->d_name, &owner, 0) == 0 && owner.st_uid == geteuid() &&
            is_srun(pid, &stat) && !is_srun(stat.parent, &stat) && is_of_job(pid, job_id)) {
            found = pid;
            count++;
        }
    }
    if (folder)
        closedir(folder);
    return count == 1 ? found : 0;
}

/* Whether one of its threads runs, or waits for a CPU or for storage. */
static bool is_busy(pid_t pid)
{
    int fd = open_process_file(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool is_found = false;
    for (struct dirent *entry; !is_found && folder && (entry = readdir(folder));) {
        struct process_stat stat;
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        is_found = thread > 0 && read_thread_stat(pid, thread, &stat) && (stat.state == 'R' || stat.state == 'D');
    }
    if (folder)
        closedir(folder);
    return is_found;
}

/* Each wakes the next before it sleeps, so they are asked in the order in which the words pass them. */
static bool may_be_on_their_way(const struct step_output *step, uint64_t now_us)
{
    struct process_stat task = {0};
    if (now_us < step->failed_us + FORWARDING_US)
        return true;
    read_process_stat((pid_t)environment_number("SLURM_TASK_PID", 0), &task);
    return now_us < step->failed_us + BUSY_FORWARDING_US && (is_busy(task.parent) || is_busy(step->srun));
}

void step_output_find(struct step_output *step)
{
    struct job_identity job = job_identity();
    if (step->is_sought || strcmp(job.scheduler, "slurm") != 0 || strcmp(job.step, "batch") == 0)
        return;
    step->is_sought = true;
    step->srun = find_only_srun();
    step->outputs = step->srun ? outputs_find(step->srun) : (struct outputs){0};
    step->srun = step->outputs.streams[0].path ? step->srun : 0;
}

void step_output_note_failure(struct step_output *step, const struct trace *trace, uint32_t process)
{
    if (step->srun && !step->failed_process) {
        step->failed_process = process;
        step->failed_us = trace_now_us(trace);
    }
}

bool step_output_is_awaited(struct step_output *step, struct trace *trace)
{
    if (!step->srun)
        return false;
    uint64_t now_us = trace_now_us(trace);
    if (now_us - step->aged_us >= OUTPUTS_AGE_US) {
        step->aged_us = now_us;
        outputs_age(&step->outputs, step->srun);
    }
    if (!step->failed_process || may_be_on_their_way(step, now_us))
        return step->failed_process != 0;
    /* Words may be late, and other tasks' errors come between, so only a shortage that is named means anything. */
    struct words_record words;
    struct phrases phrases = {0};
    if (find_only_srun() == step->srun && outputs_read_last_words(&step->outputs, &phrases, &words) && words.phrase &&
        words.kind != PHRASE_OTHER_ERROR && words.kind != PHRASE_FAULT) {
        words.time_us = now_us;
        words.process = step->failed_process;
        trace_write(trace, RECORD_WORDS, &words);
    }
    phrases_free(&phrases);
    outputs_free(&step->outputs);
    step->srun = 0;
    return false;
}
