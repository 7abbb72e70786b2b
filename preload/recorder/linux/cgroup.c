#include "recorder/linux/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/cgroup_files.h"
#include "recorder/linux/procfs.h"

#define STEADY_SLACK_BYTES (2 * MIB) /* the kernel charges and counts in batches for each CPU */
#define LIMITING_LEAD_BYTES MIB      /* the limiting level keeps this lead, so that equal ones do not take turns */

enum {
    STEADY_SLACK_SHARE = 100,  /* one part in this many of the use is slack too: it changes while it is read */
    MAX_UNSTEADY_READINGS = 4, /* in a row; a gap that lasts longer is real */
    AT_LIMIT_SHARE = 100,     /* a charge fails before it is counted, so the mark stops within this part of the limit */
    NEARLY_FULL_PERCENT = 90, /* of the limit: the rest can fill between two readings */
    RISING_PERCENT = 10,      /* of the limit, in a round: a job that fills so fast may have outrun the readings */
    MAX_DEPTH = 8,            /* folders below a limit; Slurm's tasks lie three below their job */
    MAX_LEVELS = 2048,        /* each holds descriptors */
};

struct followed {
    bool is_known;
    size_t level_plus_one; /* the process's own */
};

struct cgroups cgroups_new(void)
{
    return (struct cgroups){
        .node_ram_bytes = read_node_memory("MemTotal"), .followed = TABLE_OF(struct followed), .limiting = SIZE_MAX};
}

static const char *by_version(const struct cgroup_level *level, const char *v1, const char *v2)
{
    return level->version == 1 ? v1 : v2;
}

static uint64_t read_number(int fd)
{
    char text[32];
    read_descriptor(fd, text, sizeof text);
    return strtoull(text, NULL, 10);
}

/* The file's number, or with a key, the number on that line. "No limit" reads as 0. */
static uint64_t read_value(const struct cgroup_level *level, const char *name, const char *key)
{
    char text[512];
    read_file_at(level->folder, name, text, sizeof text);
    return key ? keyed_number(text, key) : cgroup_parse_limit(text);
}

static uint64_t read_kills(const struct cgroup_level *level)
{
    return read_value(level, by_version(level, "memory.oom_control", "memory.events"), "oom_kill");
}

static uint64_t read_limit_hits(const struct cgroup_level *level)
{
    if (level->version == 2)
        return read_value(level, "memory.events", "oom");
    return read_value(level, "memory.failcnt", NULL) + read_value(level, "memory.memsw.failcnt", NULL);
}

static bool has_kill_counter(const struct cgroup_level *level)
{
    char text[512];
    read_file_at(level->folder, by_version(level, "memory.oom_control", "memory.events"), text, sizeof text);
    return find_key(text, "oom_kill") != NULL;
}

static uint64_t read_mark_bytes(const struct cgroup_level *level)
{
    return level->version == 1 ? read_value(level, "memory.max_usage_in_bytes", NULL) : 0;
}

static struct cgroup_round new_round(const struct cgroup_level *level)
{
    return (struct cgroup_round){read_limit_hits(level), read_mark_bytes(level), level->held_bytes, level->held_bytes,
                                 0};
}

static uint64_t ceiling_of(const struct cgroup_level *level)
{
    const struct limit_record *limit = &level->limit;
    return limit->high_bytes && (!limit->limit_bytes || limit->high_bytes < limit->limit_bytes) ? limit->high_bytes
                                                                                                : limit->limit_bytes;
}

static uint64_t below_node_ram(const struct cgroups *cgroups, uint64_t limit)
{
    return limit < cgroups->node_ram_bytes ? limit : 0;
}

static void read_limits(const struct cgroups *cgroups, struct cgroup_level *level)
{
    level->limit = (struct limit_record){
        .cgroup_version = level->version,
        .limit_bytes =
            below_node_ram(cgroups, read_value(level, by_version(level, "memory.limit_in_bytes", "memory.max"), NULL)),
        .high_bytes = level->version == 2 ? below_node_ram(cgroups, read_value(level, "memory.high", NULL)) : 0,
        .kernel_limit_bytes =
            level->version == 1 ? below_node_ram(cgroups, read_value(level, "memory.kmem.limit_in_bytes", NULL)) : 0,
        .kills_whole_group = level->version == 2 && read_value(level, "memory.oom.group", NULL),
        .cgroup = level->path,
    };
    if (ceiling_of(level) && level->usage_fd < 0) {
        level->usage_fd =
            openat(level->folder, by_version(level, "memory.usage_in_bytes", "memory.current"), O_RDONLY | O_CLOEXEC);
        level->stat_fd = openat(level->folder, "memory.stat", O_RDONLY | O_CLOEXEC);
        level->kernel_fd = openat(level->folder, by_version(level, "memory.kmem.usage_in_bytes", "memory.swap.current"),
                                  O_RDONLY | O_CLOEXEC);
        level->round = level->round_before = new_round(level);
        level->kernel_limit_hits = read_value(level, "memory.kmem.failcnt", NULL);
    }
}

static bool is_removed(const struct cgroup_level *level)
{
    return faccessat(level->folder, "memory.stat", F_OK, 0) != 0;
}

/* A level that has been removed keeps its limit, which may be what ended the job. */
void cgroup_reread_limits(struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels) {
        struct limit_record before = level->limit;
        read_limits(cgroups, level);
        if (before.limit_bytes && is_removed(level))
            level->limit = before;
    }
}

static struct cgroup_level *level_at(struct cgroups *cgroups, unsigned version, const char *path)
{
    FOR_EACH (level, &cgroups->levels)
        if (strcmp(level->path, path) == 0)
            return level;
    int folder = cgroups->levels.count < MAX_LEVELS ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return NULL;
    struct cgroup_level *level = vector_push(&cgroups->levels, (struct cgroup_level){.path = copy_text(path)});
    level->version = version;
    level->folder = folder;
    level->usage_fd = level->stat_fd = level->kernel_fd = -1;
    read_limits(cgroups, level);
    return level;
}

struct search {
    unsigned version;
    const char *group;
    char *folder;
    size_t mount_length;
};

static void search_mount(char *line, void *context)
{
    struct search *search = context;
    if (!search->folder)
        search->folder = cgroup_locate(line, search->version, search->group, &search->mount_length);
}

/* Kills are counted where the victim is, and in version 1 nowhere else. In version 2 that is the nearest level which
 * has the controller. */
static void follow_ancestors(struct cgroups *cgroups, unsigned version, char *folder, size_t mount_length)
{
    bool is_leaf = true, has_counter = false;
    for (char *end = folder + strlen(folder); end && end >= folder + mount_length; end = strrchr(folder, '/')) {
        *end = '\0';
        struct cgroup_level *level = level_at(cgroups, version, folder);
        if (!level)
            continue;
        level->has_processes |= is_leaf;
        if (!has_counter && (is_leaf || version == 2) && has_kill_counter(level)) {
            level->kills = level->counts_kills ? level->kills : read_kills(level);
            has_counter = level->counts_kills = true;
        }
        is_leaf = false;
    }
}

/* Returns the process's own level, or NULL. */
static const struct cgroup_level *follow(struct cgroups *cgroups, pid_t pid)
{
    struct file_text membership;
    file_text_read_process(&membership, pid, "cgroup");
    char *group = NULL;
    struct followed *followed = table_at(&cgroups->followed, hash_text(0, membership.text) | 1);
    unsigned version = followed->is_known ? 0 : cgroup_parse_membership(membership.text, &group);
    file_text_free(&membership);
    followed->is_known = true;
    if (version && (!cgroups->levels.count || cgroups->levels.items[0].version == version)) {
        struct search search = {.version = version, .group = group};
        int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, search_mount, &search);
        close(fd);
        const struct cgroup_level *own = search.folder ? level_at(cgroups, version, search.folder) : NULL;
        followed->level_plus_one = own ? (size_t)(own - cgroups->levels.items) + 1 : 0;
        if (search.folder)
            follow_ancestors(cgroups, version, search.folder, search.mount_length);
        free(search.folder);
    }
    free(group);
    return followed->level_plus_one ? &cgroups->levels.items[followed->level_plus_one - 1] : NULL;
}

void cgroup_follow(struct cgroups *cgroups, pid_t pid)
{
    follow(cgroups, pid);
}

bool cgroup_is_below_limit(struct cgroups *cgroups, pid_t pid)
{
    const struct cgroup_level *own = follow(cgroups, pid);
    return own && cgroup_limit_bytes(cgroups) && !ceiling_of(own);
}

/* The charge is read before and after the breakdown, and the lower counts: cache that came or went in between must
 * not look like use. */
static struct cgroup_figures read_level(const struct cgroups *cgroups, struct cgroup_level *level,
                                        uint64_t charged_bytes)
{
    struct file_text stat;
    file_text_read(&stat, level->stat_fd);
    uint64_t extra = read_number(level->kernel_fd);
    struct cgroup_figures figures =
        cgroup_parse_usage(level->version, min_u64(charged_bytes, read_number(level->usage_fd)), stat.text, extra);
    file_text_free(&stat);
    struct reading_record *reading = &figures.reading;
    uint64_t pinned_bytes = min_u64(cgroups->pinned_cache_bytes, reading->cache_bytes);
    reading->used_bytes += pinned_bytes;
    reading->cache_bytes -= pinned_bytes;
    reading->dirty_bytes = excess(reading->dirty_bytes, pinned_bytes);
    if (level->version == 1) {
        if (slab_estimate_is_stale(&level->slab, extra, now_ns()))
            slab_estimate_update(&level->slab, extra, read_node_slab(), now_ns());
        uint64_t droppable_bytes = min_u64(
            min_u64(level->slab.droppable_bytes, excess(extra, cgroups->own_kernel_bytes)), reading->used_bytes - 1);
        reading->used_bytes -= droppable_bytes;
        reading->kernel_bytes -= droppable_bytes;
        reading->cache_bytes += droppable_bytes;
    } else {
        reading->swap_bytes = extra;
        reading->throttle_events = level->limit.high_bytes ? read_value(level, "memory.events", "high") : 0;
    }
    return figures;
}

/* Pages on their way into or out of the cache are charged and in no list. */
static bool is_steady(struct cgroup_level *level, const struct cgroup_figures *figures)
{
    uint64_t tolerance = STEADY_SLACK_BYTES + figures->reading.used_bytes / STEADY_SLACK_SHARE;
    bool is_suspect = figures->unitemised_bytes > level->unitemised_bytes + tolerance;
    if (is_suspect && ++level->unsteady_readings <= MAX_UNSTEADY_READINGS)
        return false;
    level->unsteady_readings = 0;
    if (is_suspect || figures->unitemised_bytes < level->unitemised_bytes)
        level->unitemised_bytes = figures->unitemised_bytes;
    return true;
}

struct limit_record cgroup_limit(const struct cgroups *cgroups)
{
    struct limit_record limit = cgroups->levels.items[cgroups->limiting].limit;
    FOR_EACH (other, &cgroups->levels)
        limit.kills_whole_group |= other->limit.kills_whole_group;
    return limit;
}

static void note_held(struct cgroup_level *level, const struct reading_record *reading)
{
    struct cgroup_round *round = &level->round;
    uint64_t bytes = level->held_bytes = reading->used_bytes + reading->dirty_bytes;
    round->least_bytes = round->least_bytes ? min_u64(round->least_bytes, bytes) : bytes;
    round->most_bytes = max_u64(round->most_bytes, bytes);
    round->rise_bytes = max_u64(round->rise_bytes, bytes - round->least_bytes);
}

enum cgroup_result cgroup_read(struct cgroups *cgroups, struct reading_record *reading)
{
    struct cgroup_figures best = {0};
    int64_t least_headroom = INT64_MAX;
    size_t previous = cgroups->limiting;
    cgroups->limiting = SIZE_MAX;
    /* Outer levels come last and are read first: of two equal limits, the outer one fills first. */
    for (size_t i = cgroups->levels.count; i--;) {
        struct cgroup_level *level = &cgroups->levels.items[i];
        uint64_t charged_bytes = ceiling_of(level) ? read_number(level->usage_fd) : 0;
        int64_t ceiling = (int64_t)ceiling_of(level) - (i == previous ? (int64_t)LIMITING_LEAD_BYTES : 0);
        if (!charged_bytes || ceiling - (int64_t)charged_bytes >= least_headroom)
            continue;
        struct cgroup_figures figures = read_level(cgroups, level, charged_bytes);
        note_held(level, &figures.reading);
        if (ceiling - (int64_t)figures.reading.used_bytes < least_headroom) {
            least_headroom = ceiling - (int64_t)figures.reading.used_bytes;
            best = figures;
            cgroups->limiting = i;
        }
    }
    if (cgroups->limiting == SIZE_MAX)
        return CGROUP_NO_LIMIT;
    *reading = best.reading;
    return is_steady(&cgroups->levels.items[cgroups->limiting], &best) ? CGROUP_READ : CGROUP_UNSTEADY;
}

uint64_t cgroup_limit_bytes(const struct cgroups *cgroups)
{
    return cgroups->limiting == SIZE_MAX ? 0 : ceiling_of(&cgroups->levels.items[cgroups->limiting]);
}

static bool was_nearly_full(const struct cgroup_level *level)
{
    return max_u64(level->round.most_bytes, level->round_before.most_bytes) >=
           percent_of(level->limit.limit_bytes, NEARLY_FULL_PERCENT);
}

static bool was_filling(const struct cgroup_level *level)
{
    return was_nearly_full(level) || level->round.rise_bytes + level->round_before.rise_bytes >=
                                         percent_of(level->limit.limit_bytes, RISING_PERCENT);
}

/* Version 2 counts only the shortages that lead to a kill. Version 1's count and its high-water mark rise with file
 * cache too, so only what they did just now means anything: a node that runs short drops that cache before it kills.
 * Some kernels no longer keep the count, and there a mark that was reached long ago leaves it to the readings. */
static bool has_hit_limit(const struct cgroup_level *level)
{
    uint64_t hits = read_limit_hits(level), limit_bytes = level->limit.limit_bytes;
    if (level->version == 2)
        return hits > level->round.limit_hits;
    if (hits > level->round_before.limit_hits)
        return true;
    uint64_t full_bytes = limit_bytes - limit_bytes / AT_LIMIT_SHARE;
    return !hits && read_mark_bytes(level) >= full_bytes &&
           (level->round_before.mark_bytes < full_bytes || was_filling(level));
}

bool cgroup_has_new_kills(struct cgroups *cgroups, struct kill_record *kill)
{
    *kill = (struct kill_record){0};
    FOR_EACH (level, &cgroups->levels) {
        uint64_t kills = level->counts_kills ? max_u64(read_kills(level), level->kills) : 0;
        kill->kills += kills - level->kills;
        level->kills = kills;
    }
    if (!kill->kills)
        return false;
    FOR_EACH (level, &cgroups->levels) {
        if (level->limit.limit_bytes)
            kill->limit_hit |= has_hit_limit(level);
        if (level->limit.limit_bytes && level->version == 2) /* there each hit explains one kill */
            level->round.limit_hits = read_limit_hits(level);
        if (level->limit.kernel_limit_bytes)
            kill->kernel_limit_hit |= read_value(level, "memory.kmem.failcnt", NULL) > level->kernel_limit_hits;
    }
    return true;
}

void cgroup_next_round(struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels) {
        if (level->limit.limit_bytes && level->version == 1) {
            level->round_before = level->round;
            level->round = new_round(level);
        }
    }
}

bool cgroup_counts_kills(const struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels)
        if (level->counts_kills && !is_removed(level))
            return true;
    return false;
}

bool cgroup_lacks_peak(const struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels)
        if (level->version == 2 && level->counts_kills)
            return faccessat(level->folder, "memory.peak", F_OK, 0) != 0;
    return false;
}

bool cgroup_was_just_full(const struct cgroups *cgroups)
{
    FOR_EACH (level, &cgroups->levels)
        if (level->limit.limit_bytes &&
            (is_removed(level) ? was_nearly_full(level) : has_hit_limit(level) && was_filling(level)))
            return true;
    return false;
}

bool cgroup_read_pressure(const struct cgroups *cgroups, struct pressure_record *totals)
{
    if (cgroups->limiting == SIZE_MAX)
        return false;
    const struct cgroup_level *level = &cgroups->levels.items[cgroups->limiting];
    char waits[256] = "";
    if (level->version == 2)
        read_file_at(level->folder, "memory.pressure", waits, sizeof waits);
    struct file_text stat;
    file_text_read(&stat, level->stat_fd);
    *totals = cgroup_parse_pressure(level->version, stat.text, waits, (uint64_t)getpagesize());
    file_text_free(&stat);
    return true;
}

struct listing {
    void (*visit)(pid_t pid, void *context);
    void *context;
};

static void visit_line(char *line, void *context)
{
    const struct listing *listing = context;
    pid_t pid = (pid_t)strtol(line, NULL, 10);
    if (pid > 0)
        listing->visit(pid, listing->context);
}

static bool list_below(int parent, const char *name, unsigned depth, struct listing *listing)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    int list = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
    bool listed = for_each_line(list, visit_line, listing);
    close(list);
    for (struct dirent *entry; depth && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            list_below(fd, entry->d_name, depth - 1, listing);
    closedir(folder);
    return listed;
}

bool cgroup_list_processes(const struct cgroups *cgroups, void (*visit)(pid_t pid, void *context), void *context)
{
    struct listing listing = {.visit = visit, .context = context};
    if (cgroups->limiting != SIZE_MAX)
        return list_below(cgroups->levels.items[cgroups->limiting].folder, ".", MAX_DEPTH, &listing);
    bool listed = false;
    for (size_t i = 0; i < cgroups->levels.count; i++)
        if (cgroups->levels.items[i].has_processes)
            listed |= list_below(cgroups->levels.items[i].folder, ".", 0, &listing);
    return listed;
}
