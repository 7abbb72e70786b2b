/* The memory cgroups that the job's processes are in: their limits, their usage, and their kill counters. */
#pragma once

#include <sys/types.h>

#include "memtrace/containers.h"
#include "memtrace/records.h"
#include "recorder/linux/slab_estimate.h"

/* What a level went through in one round, which lasts from one call of cgroup_next_round to the next. */
struct cgroup_round {
    uint64_t limit_hits, mark_bytes;  /* the kernel's count and its high-water mark, as the round began */
    uint64_t least_bytes, most_bytes; /* of what the kernel could not drop: use, and dirty cache */
    uint64_t rise_bytes;              /* the most by which that stood above an earlier reading */
};

struct cgroup_level {
    char *path;
    unsigned version;
    int folder, usage_fd, stat_fd, kernel_fd; /* the last three are opened once it has a limit */
    struct limit_record limit;
    bool has_processes, counts_kills;
    uint64_t kills, kernel_limit_hits;
    struct cgroup_round round, round_before;
    uint64_t held_bytes;       /* use and dirty cache, at the last reading */
    uint64_t unitemised_bytes; /* in the last reading that was accepted */
    unsigned unsteady_readings;
    struct slab_estimate slab; /* version 1 */
};

struct cgroups {
    uint64_t node_ram_bytes;
    VECTOR(struct cgroup_level) levels;
    struct table followed;       /* by the hash of /proc/PID/cgroup */
    size_t limiting;             /* an index into the levels, or SIZE_MAX */
    uint64_t pinned_cache_bytes; /* set by the caller: so much of the cache cannot be dropped, and is read as use */
    uint64_t own_kernel_bytes;   /* and so much of the kernel's memory is known not to be cache */
};

struct cgroups cgroups_new(void);

/* Follows this process's cgroup and all its ancestors, if they are not followed already. */
void cgroup_follow(struct cgroups *cgroups, pid_t pid);

/* Whether the job has a limit, and this process's own cgroup has none. */
bool cgroup_is_below_limit(struct cgroups *cgroups, pid_t pid);

/* Limits can change while a job runs. */
void cgroup_reread_limits(struct cgroups *cgroups);

enum cgroup_result { CGROUP_NO_LIMIT, CGROUP_UNSTEADY, CGROUP_READ };

/* Reads the limiting level, which is the one with the least headroom. A reading is
 * unsteady when the kernel's figures disagree, as they do while cache is being dropped. */
enum cgroup_result cgroup_read(struct cgroups *cgroups, struct reading_record *reading);

/* The limits of the level that the last reading found, without a time. */
struct limit_record cgroup_limit(const struct cgroups *cgroups);

/* What the limiting level may use before it is killed or throttled; 0 if there is no such level. */
uint64_t cgroup_limit_bytes(const struct cgroups *cgroups);

/* Whether the kernel has killed since the last call; if so, fills in the record but for its time. */
bool cgroup_has_new_kills(struct cgroups *cgroups, struct kill_record *kill);

/* Call it about once a second, after cgroup_has_new_kills. Only the last two rounds say whose limit a kill was at. */
void cgroup_next_round(struct cgroups *cgroups);

/* False before Linux 4.13, and where the job cannot see its cgroup. */
bool cgroup_counts_kills(const struct cgroups *cgroups);

/* Whether the kernel is seen to keep no high-water mark, as version 2 does not before Linux 5.19. */
bool cgroup_lacks_peak(const struct cgroups *cgroups);

/* For where kills are not counted, or the count has gone with its cgroup: whether what the kernel cannot drop has just
 * filled a limit. */
bool cgroup_was_just_full(const struct cgroups *cgroups);

/* The limiting level's running totals, in the fields of a record. False if there is no such level. */
bool cgroup_read_pressure(const struct cgroups *cgroups, struct pressure_record *totals);

/* Calls `visit` for every process below the limiting level, or without one, in the job's own cgroups. Returns false
 * where no cgroup can be read. */
bool cgroup_list_processes(const struct cgroups *cgroups, void (*visit)(pid_t pid, void *context), void *context);
