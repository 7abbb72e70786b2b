#include "recorder/linux/kill_alarm.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct kill_alarm kill_alarm_new(void)
{
    return (struct kill_alarm){epoll_create1(EPOLL_CLOEXEC), TABLE_OF(bool)};
}

/* Kernels from late 2025 on let only the cgroup's owner ask. */
static int listen_to_version_1(int folder)
{
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        subject = openat(folder, "memory.oom_control", O_RDONLY | O_CLOEXEC),
        control = openat(folder, "cgroup.event_control", O_WRONLY | O_CLOEXEC);
    bool is_heard = event >= 0 && subject >= 0 && control >= 0 && dprintf(control, "%d %d", event, subject) > 0;
    close(control);
    close(subject);
    if (!is_heard)
        close(event);
    return is_heard ? event : -1;
}

void kill_alarm_arm(struct kill_alarm *alarm, const struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels) {
        bool *is_listening = table_at(&alarm->listening, (uint64_t)(level - cgroups->levels.items) + 1);
        if (*is_listening || !level->counts_kills)
            continue;
        *is_listening = true;
        bool is_old = level->version == 1;
        int fd =
            is_old ? listen_to_version_1(level->folder) : openat(level->folder, "memory.events", O_RDONLY | O_CLOEXEC);
        struct epoll_event edge = {(is_old ? EPOLLIN : EPOLLPRI) | EPOLLET,
                                   {.u32 = is_old ? ALARM_IMMINENT : ALARM_COUNTED}};
        if (fd >= 0 && epoll_ctl(alarm->fd, EPOLL_CTL_ADD, fd, &edge) != 0)
            close(fd);
    }
}

enum alarm kill_alarm_read(struct kill_alarm *alarm)
{
    struct epoll_event events[16];
    return epoll_wait(alarm->fd, events, LENGTH_OF(events), 0) > 0 ? (enum alarm)events[0].data.u32 : ALARM_NONE;
}
