/* Writes how hard the job has to work to get back pages that the kernel has evicted. */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/cgroup.h"

struct pressure {
    struct pressure_record totals; /* at the last look */
    size_t level;                  /* of the cgroups, whose totals those are */
    bool knows_user_time;          /* each process's was read then too */
};

/* Call it about once a second. */
void pressure_look(struct pressure *pressure, const struct cgroups *cgroups, struct processes *processes);
