#include "recorder/job/accounting.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

#define GATHERER_KEY "JobAcctGatherType"

static void find_gatherer(char *line, void *polls_processes)
{
    line += strspn(line, " \t");
    *strchrnul(line, '#') = '\0';
    if (strncasecmp(line, GATHERER_KEY, strlen(GATHERER_KEY)) == 0)
        *(bool *)polls_processes = strstr(line, "linux") != NULL;
}

bool slurm_reads_kernels_peak(const struct cgroups *cgroups)
{
    /* Slurm does not tell a job its release. It has set this variable for every task since the one that reads the peak,
     * 24.11. */
    if (!getenv("SLURM_OOM_KILL_STEP") || cgroup_lacks_peak(cgroups))
        return false;
    const char *settings = getenv("SLURM_CONF");
    int fd = settings ? open(settings, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    bool polls_processes = false;
    if (fd >= 0) {
        for_each_line(fd, find_gatherer, &polls_processes);
        close(fd);
    }
    return !polls_processes;
}
