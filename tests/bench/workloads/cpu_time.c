/* cpu_time COMMAND...: prints the CPU seconds of the command and of all that it starts, detached processes too. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **arguments)
{
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (count < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1L) != 0 ||
        posix_spawnp(&(pid_t){0}, arguments[1], &quiet, NULL, arguments + 1, environ) != 0)
        return 127;
    int failures = 0;
    for (int status; waitpid(-1, &status, __WALL) > 0;)
        failures += status != 0;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("%f\n", seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    return failures > 0;
}
