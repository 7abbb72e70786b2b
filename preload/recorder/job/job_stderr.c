#include "recorder/job/job_stderr.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/scheduler.h"

#define REMEMBER_EVERY_US (10 * SECOND_US) /* a job seldom redirects it */

/* Writing to a file through a second descriptor is safe only if the job's own appends too. */
static bool remember_from(struct job_stderr *stream, pid_t pid)
{
    char info[256];
    struct stat file;
    read_process_file(pid, "fdinfo/2", info, sizeof info);
    const char *flags = find_key(info, "flags");
    int fd = flags ? open_process_file(pid, "fd/2", O_PATH) : -1;
    if (fd < 0)
        return false;
    if (stream->place >= 0)
        close(stream->place);
    stream->place = fd;
    unsigned long mode = strtoul(flags, NULL, 8);
    if (fstat(fd, &file) != 0 || (mode & O_ACCMODE) == O_RDONLY || (S_ISREG(file.st_mode) && !(mode & O_APPEND))) {
        close(fd);
        stream->place = -1;
    }
    return true;
}

/* The task's is the job's output, whereas a command's may be a pipe that carries data. */
static void remember(struct job_stderr *stream, const struct processes *processes)
{
    pid_t task = (pid_t)environment_number("SLURM_TASK_PID", 0);
    if (task && remember_from(stream, task))
        return;
    PROCESS_FOR_EACH (process, processes)
        if ((process->flags & PROCESS_COMMAND) && remember_from(stream, process->pid))
            return;
}

/* The first command may be a TaskProlog. The task is still slurmstepd then, and shows no descriptors. */
static bool has_new_command(struct job_stderr *stream, const struct processes *processes)
{
    uint64_t known_id = stream->last_id;
    stream->last_id = processes->last_id;
    if (known_id != processes->last_id)
        PROCESS_FOR_EACH (process, processes)
            if (process->id > known_id && process->is_unattended)
                return true;
    return false;
}

void job_stderr_remember(struct job_stderr *stream, const struct processes *processes)
{
    if (!has_new_command(stream, processes) && trace_now_us(processes->trace) < stream->next_us)
        return;
    stream->next_us = trace_now_us(processes->trace) + REMEMBER_EVERY_US;
    remember(stream, processes);
}

int job_stderr_open(struct job_stderr *stream, const struct processes *processes)
{
    remember(stream, processes);
    return job_stderr_open_place(stream->place);
}

int job_stderr_open_place(int place)
{
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", place);
    return place < 0 ? -1 : open(name, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}
