#include "recorder/linux/exit_status.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "memtrace/linux.h"
#include "recorder/linux/procfs.h"

enum { STATE_FIELD = 3, START_FIELD = 22, WAIT_CHANNEL_FIELD = 35, EXIT_FIELD = 52 };

/* The text from that field on, counting from 1 as proc(5) does; or an empty one. */
static const char *field_in(const char *stat, unsigned number)
{
    const char *at = strrchr(stat, ')');
    for (unsigned field = STATE_FIELD; at && field <= number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

bool exit_status_of(pid_t pid, int pid_fd, int *status)
{
    char stat[1024];
    read_process_file(pid, "stat", stat, sizeof stat);
    /* A reader without the right to it gets 0 for both the status and the wait channel. */
    bool is_shown = *field_in(stat, STATE_FIELD) == 'Z' && *field_in(stat, EXIT_FIELD) &&
                    (*field_in(stat, EXIT_FIELD) != '0' || *field_in(stat, WAIT_CHANNEL_FIELD) == '1');
    struct linux_pidfd_info info = {.mask = LINUX_PIDFD_INFO_EXIT};
    if (is_shown)
        *status = (int)strtol(field_in(stat, EXIT_FIELD), NULL, 10);
    else if (pid_fd >= 0 && ioctl(pid_fd, LINUX_PIDFD_GET_INFO, &info) == 0 && (info.mask & LINUX_PIDFD_INFO_EXIT))
        *status = info.exit_status;
    else
        return false;
    return true;
}

uint64_t read_process_age_us(pid_t pid)
{
    char stat[1024];
    read_process_file(pid, "stat", stat, sizeof stat);
    uint64_t started_us = ticks_to_us(strtoull(field_in(stat, START_FIELD), NULL, 10));
    return max_u64(started_us ? excess(clock_ns(CLOCK_BOOTTIME) / MICROSECOND_NS, started_us) : 0, 1);
}
