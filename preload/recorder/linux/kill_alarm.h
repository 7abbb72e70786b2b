/* Hears from the kernel that it has killed, while the victim is still giving back its memory. Readings would show the
 * kill only some milliseconds later, and the victim's end later still. One thread may arm it while another waits. */
#pragma once

#include "recorder/linux/cgroup.h"

struct kill_alarm {
    int fd;
    struct table listening; /* of bool, by a level's place plus one */
};

struct kill_alarm kill_alarm_new(void);

/* Listens to each cgroup that counts kills, if it does not already, and if the kernel lets it. */
void kill_alarm_arm(struct kill_alarm *alarm, const struct cgroups *cgroups);

/* Returns once a count of kills has risen. */
void kill_alarm_wait(const struct kill_alarm *alarm);
