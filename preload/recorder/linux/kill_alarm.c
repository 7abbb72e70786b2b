#include "recorder/linux/kill_alarm.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

#define ALERT_NS SECOND_NS /* version 1 tells of the shortage, then logs it, and only then kills; a console is slow */
#define ALERT_POLL_US 250  /* a victim takes some milliseconds for each 100 MiB that it gives back */

enum { MOST_AT_ONCE = 256 }; /* version 1 tells each task's cgroup of one shortage */

struct counter {
    int fd;
    bool warns_ahead;
    uint64_t kills;
};

struct kill_alarm kill_alarm_new(void)
{
    return (struct kill_alarm){epoll_create1(EPOLL_CLOEXEC), TABLE_OF(bool)};
}

/* Kernels from late 2025 on let only the cgroup's owner ask. Returns an eventfd, or -1. */
static int listen_to_version_1(int folder, int counter)
{
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        control = openat(folder, "cgroup.event_control", O_WRONLY | O_CLOEXEC);
    bool is_heard = event >= 0 && control >= 0 && dprintf(control, "%d %d", event, counter) > 0;
    close(control);
    if (!is_heard)
        close(event);
    return is_heard ? event : -1;
}

/* The counter lasts as long as the process. */
static void listen_to(int epoll, const struct cgroup_level *level)
{
    struct counter *counter = allocate_zeroed(1, sizeof *counter);
    bool is_old = level->version == 1;
    *counter =
        (struct counter){openat(level->folder, is_old ? "memory.oom_control" : "memory.events", O_RDONLY | O_CLOEXEC),
                         is_old, level->kills};
    int fd = is_old ? listen_to_version_1(level->folder, counter->fd) : counter->fd;
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){(is_old ? EPOLLIN : EPOLLPRI) | EPOLLET, {counter}}) != 0) {
        close(counter->fd);
        free(counter);
    }
}

void kill_alarm_arm(struct kill_alarm *alarm, const struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels) {
        bool *is_listening = table_at(&alarm->listening, (uint64_t)(level - cgroups->levels.items) + 1);
        if (!*is_listening && level->counts_kills)
            listen_to(alarm->fd, level);
        *is_listening |= level->counts_kills;
    }
}

static bool has_risen(struct counter *counter)
{
    char text[512];
    read_descriptor(counter->fd, text, sizeof text);
    uint64_t before = counter->kills;
    counter->kills = max_u64(before, keyed_number(text, "oom_kill"));
    return counter->kills > before;
}

void kill_alarm_wait(const struct kill_alarm *alarm)
{
    for (;;) {
        struct epoll_event events[MOST_AT_ONCE];
        int count = epoll_wait(alarm->fd, events, MOST_AT_ONCE, -1);
        for (uint64_t end_ns = now_ns() + ALERT_NS; count > 0; usleep(ALERT_POLL_US)) {
            bool has_kill = false;
            for (int i = 0; i < count; i++)
                has_kill |= has_risen(events[i].data.ptr);
            if (has_kill)
                return;
            if (!((const struct counter *)events[0].data.ptr)->warns_ahead || now_ns() > end_ns)
                break;
        }
    }
}
