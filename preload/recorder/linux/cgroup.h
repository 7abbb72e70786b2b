/* The memory cgroups that the job's processes are in: their limits, their usage, and their kill counters. */
#pragma once

#include <sys/types.h>

#include "memtrace/records.h"

/* Follows this process's cgroup and all its ancestors, if they are not followed already. */
void cgroup_follow(pid_t pid);

/* Limits can change while a job runs. */
void cgroup_reread_limits(void);

enum cgroup_result { CGROUP_NO_LIMIT, CGROUP_UNSTEADY, CGROUP_READ };

/* Reads the level with the least headroom, and writes a limit record if that is another or has changed. A reading is
 * unsteady when the kernel's figures disagree, as they do while cache is being dropped. */
enum cgroup_result cgroup_read(struct reading_record *reading);

/* What the limiting level may use before it is killed or throttled; 0 if there is no such level. */
uint64_t cgroup_limit_bytes(void);

/* Whether the kernel has killed since the last call; if so, fills in the record but for its time. */
bool cgroup_has_new_kills(struct kill_record *kill);

/* Calls `visit` for every process below the limiting level, or without one, in the job's own cgroups. Returns false
 * where no cgroup can be read. */
bool cgroup_list_processes(void (*visit)(pid_t pid));
