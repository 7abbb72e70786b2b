#include "recorder/job/job_stderr.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/scheduler.h"
#include "recorder/ingest/processes.h"
#include "recorder/output/trace.h"

static int place = -1; /* O_PATH, which is no writer: a pipe's reader still sees its end */

/* Writing to a file through a second descriptor is safe only if the job's own appends too. */
static bool remember_from(pid_t pid)
{
    char info[256];
    struct stat file;
    read_process_file(pid, "fdinfo/2", info, sizeof info);
    const char *flags = find_key(info, "flags");
    int fd = flags ? open_process_file(pid, "fd/2", O_PATH) : -1;
    if (fd < 0)
        return false;
    if (place >= 0)
        close(place);
    place = fd;
    unsigned long mode = strtoul(flags, NULL, 8);
    if (fstat(fd, &file) != 0 || (mode & O_ACCMODE) == O_RDONLY || (S_ISREG(file.st_mode) && !(mode & O_APPEND))) {
        close(fd);
        place = -1;
    }
    return true;
}

/* The task's is the job's output, whereas a command's may be a pipe that carries data. */
static void remember(void)
{
    pid_t task = (pid_t)environment_number("SLURM_TASK_PID", 0);
    if (task && remember_from(task))
        return;
    PROCESS_FOR_EACH (process)
        if ((process->flags & PROCESS_COMMAND) && remember_from(process->pid))
            return;
}

void job_stderr_remember(void)
{
    static uint64_t next_us;
    if (trace_now_us() < next_us)
        return;
    next_us = trace_now_us() + 10 * SECOND_US;
    remember();
}

int job_stderr_open(void)
{
    remember();
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", place);
    return place < 0 ? -1 : open(name, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}
