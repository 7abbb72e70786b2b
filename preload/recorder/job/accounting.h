/* How Slurm comes by the MaxRSS that sacct and seff show. */
#pragma once

#include "recorder/linux/cgroup.h"

/* Whether it is the cgroup's own high-water mark, which misses no spike. Otherwise it is the highest of some polls. */
bool slurm_reads_kernels_peak(const struct cgroups *cgroups);
