/* Wakes the recorder as the kernel kills, while the victim is still giving back its memory. Readings would show the
 * kill only some milliseconds later, and the victim's end later still. */
#pragma once

#include "recorder/linux/cgroup.h"

struct kill_alarm {
    int fd;                 /* an epoll descriptor to wait on */
    struct table listening; /* of bool, by a level's place plus one */
};

struct kill_alarm kill_alarm_new(void);

/* Listens to each cgroup that counts kills, if it does not already, and if the kernel lets it. */
void kill_alarm_arm(struct kill_alarm *alarm, const struct cgroups *cgroups);

enum alarm { ALARM_NONE, ALARM_COUNTED, ALARM_IMMINENT };

/* Version 2 tells of any change in its counters. Version 1 tells of a shortage just before it kills. */
enum alarm kill_alarm_read(struct kill_alarm *alarm);
