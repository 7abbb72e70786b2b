#include "recorder/linux/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "recorder/linux/cgroup_files.h"
#include "recorder/linux/procfs.h"
#include "recorder/output/trace.h"

enum { MAX_UNSTEADY_READINGS = 4, MAX_DEPTH = 8, MAX_LEVELS = 2048 };

struct level {
    char *path;
    int folder, usage_fd, stat_fd, kernel_fd; /* the last three are opened once it has a limit */
    struct limit_record limit;
    bool has_processes, counts_kills;
    uint64_t kills, limit_hits, kernel_limit_hits;
    uint64_t unitemised_bytes; /* in the last reading that was accepted */
    unsigned unsteady_readings;
};

static unsigned version;
static VECTOR(struct level) levels;
static struct table followed = {.value_size = sizeof(bool)}; /* by the hash of /proc/PID/cgroup */
static size_t limiting = SIZE_MAX;
static struct limit_record written_limit;

static const char *by_version(const char *v1, const char *v2)
{
    return version == 1 ? v1 : v2;
}

static uint64_t read_number(int fd)
{
    char text[32];
    read_descriptor(fd, text, sizeof text);
    return strtoull(text, NULL, 10);
}

/* The file's number, or with a key, the number on that line. "No limit" reads as 0. */
static uint64_t read_value(const struct level *level, const char *name, const char *key)
{
    char text[512];
    read_file_at(level->folder, name, text, sizeof text);
    return key ? keyed_number(text, key) : cgroup_parse_limit(text);
}

static uint64_t read_kills(const struct level *level)
{
    return read_value(level, by_version("memory.oom_control", "memory.events"), "oom_kill");
}

static uint64_t read_limit_hits(const struct level *level)
{
    if (version == 2)
        return read_value(level, "memory.events", "oom");
    return read_value(level, "memory.failcnt", NULL) + read_value(level, "memory.memsw.failcnt", NULL);
}

static uint64_t ceiling_of(const struct level *level)
{
    const struct limit_record *limit = &level->limit;
    return limit->high_bytes && (!limit->limit_bytes || limit->high_bytes < limit->limit_bytes) ? limit->high_bytes
                                                                                                : limit->limit_bytes;
}

static uint64_t below_node_ram(uint64_t limit)
{
    static uint64_t node_ram_bytes;
    if (!node_ram_bytes)
        node_ram_bytes = read_node_memory("MemTotal");
    return limit < node_ram_bytes ? limit : 0;
}

static void read_limits(struct level *level)
{
    level->limit = (struct limit_record){
        .cgroup_version = version,
        .limit_bytes = below_node_ram(read_value(level, by_version("memory.limit_in_bytes", "memory.max"), NULL)),
        .high_bytes = version == 2 ? below_node_ram(read_value(level, "memory.high", NULL)) : 0,
        .kernel_limit_bytes = version == 1 ? below_node_ram(read_value(level, "memory.kmem.limit_in_bytes", NULL)) : 0,
        .kills_whole_group = version == 2 && read_value(level, "memory.oom.group", NULL),
        .cgroup = level->path,
    };
    if (ceiling_of(level) && level->usage_fd < 0) {
        level->usage_fd =
            openat(level->folder, by_version("memory.usage_in_bytes", "memory.current"), O_RDONLY | O_CLOEXEC);
        level->stat_fd = openat(level->folder, "memory.stat", O_RDONLY | O_CLOEXEC);
        level->kernel_fd = openat(level->folder, by_version("memory.kmem.usage_in_bytes", "memory.swap.current"),
                                  O_RDONLY | O_CLOEXEC);
        level->limit_hits = read_limit_hits(level);
        level->kernel_limit_hits = read_value(level, "memory.kmem.failcnt", NULL);
    }
}

void cgroup_reread_limits(void)
{
    FOR_EACH (level, &levels)
        read_limits(level);
}

static struct level *level_at(const char *path)
{
    FOR_EACH (level, &levels)
        if (strcmp(level->path, path) == 0)
            return level;
    int folder = levels.count < MAX_LEVELS ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return NULL;
    struct level *level = vector_push(&levels, (struct level){copy_text(path), folder, -1, -1, -1, .kills = 0});
    read_limits(level);
    return level;
}

struct search {
    const char *group;
    char *folder;
    size_t mount_length;
};

static void search_mount(char *line, void *context)
{
    struct search *search = context;
    if (!search->folder)
        search->folder = cgroup_locate(line, version, search->group, &search->mount_length);
}

/* Kills are counted where the victim is, and in version 1 nowhere else. In version 2 that is the nearest level which
 * has the controller. */
static void follow_ancestors(char *folder, size_t mount_length)
{
    bool is_leaf = true, has_counter = false;
    for (char *end = folder + strlen(folder); end && end >= folder + mount_length; end = strrchr(folder, '/')) {
        *end = '\0';
        struct level *level = level_at(folder);
        if (!level)
            continue;
        level->has_processes |= is_leaf;
        is_leaf = false;
        if (!has_counter && faccessat(level->folder, by_version("memory.oom_control", "memory.events"), R_OK, 0) == 0) {
            level->kills = level->counts_kills ? level->kills : read_kills(level);
            has_counter = level->counts_kills = true;
        }
    }
}

void cgroup_follow(pid_t pid)
{
    char text[4096], *group = NULL;
    if (read_process_file(pid, "cgroup", text, sizeof text) <= 0)
        return;
    bool *is_followed = table_at(&followed, hash_text(0, text) | 1);
    unsigned found_version = *is_followed ? 0 : cgroup_parse_membership(text, &group);
    *is_followed = true;
    if (found_version && (!version || version == found_version)) {
        version = found_version;
        struct search search = {.group = group};
        int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, search_mount, &search);
        close(fd);
        if (search.folder)
            follow_ancestors(search.folder, search.mount_length);
        free(search.folder);
    }
    free(group);
}

/* The charge is read before and after the breakdown, and the lower counts: cache that came or went in between must
 * not look like use. */
static struct cgroup_figures read_level(const struct level *level, uint64_t charged_bytes)
{
    char stat[8192];
    read_descriptor(level->stat_fd, stat, sizeof stat);
    uint64_t extra = read_number(level->kernel_fd);
    struct cgroup_figures figures =
        cgroup_parse_usage(version, min_u64(charged_bytes, read_number(level->usage_fd)), stat, extra);
    if (version == 2) {
        figures.reading.swap_bytes = extra;
        figures.reading.throttle_events = level->limit.high_bytes ? read_value(level, "memory.events", "high") : 0;
    }
    return figures;
}

/* Pages on their way into or out of the cache are charged and in no list. A gap that lasts is real. */
static bool is_steady(struct level *level, const struct cgroup_figures *figures)
{
    uint64_t tolerance = 2 * MIB + figures->reading.used_bytes / 100;
    bool is_suspect = figures->unitemised_bytes > level->unitemised_bytes + tolerance;
    if (is_suspect && ++level->unsteady_readings <= MAX_UNSTEADY_READINGS)
        return false;
    level->unsteady_readings = 0;
    if (is_suspect || figures->unitemised_bytes < level->unitemised_bytes)
        level->unitemised_bytes = figures->unitemised_bytes;
    return true;
}

static void write_limit(const struct level *level)
{
    struct limit_record limit = level->limit;
    FOR_EACH (other, &levels)
        limit.kills_whole_group |= other->limit.kills_whole_group;
    if (memcmp(&limit, &written_limit, sizeof limit) == 0)
        return;
    written_limit = limit;
    limit.time_us = trace_now_us();
    trace_write(RECORD_LIMIT, &limit);
}

enum cgroup_result cgroup_read(struct reading_record *reading)
{
    struct cgroup_figures best = {0};
    int64_t least_headroom = INT64_MAX;
    size_t previous = limiting;
    limiting = SIZE_MAX;
    /* Outer levels come last and are read first: of two equal limits, the outer one fills first. */
    for (size_t i = levels.count; i--;) {
        const struct level *level = &levels.items[i];
        uint64_t charged_bytes = ceiling_of(level) ? read_number(level->usage_fd) : 0;
        int64_t ceiling =
            (int64_t)ceiling_of(level) - (i == previous ? (int64_t)MIB : 0); /* no flapping between equals */
        if (!charged_bytes || ceiling - (int64_t)charged_bytes >= least_headroom)
            continue;
        struct cgroup_figures figures = read_level(level, charged_bytes);
        if (ceiling - (int64_t)figures.reading.used_bytes < least_headroom) {
            least_headroom = ceiling - (int64_t)figures.reading.used_bytes;
            best = figures;
            limiting = i;
        }
    }
    if (limiting == SIZE_MAX)
        return CGROUP_NO_LIMIT;
    write_limit(&levels.items[limiting]);
    *reading = best.reading;
    return is_steady(&levels.items[limiting], &best) ? CGROUP_READ : CGROUP_UNSTEADY;
}

uint64_t cgroup_limit_bytes(void)
{
    return limiting == SIZE_MAX ? 0 : ceiling_of(&levels.items[limiting]);
}

/* Some kernels no longer count version 1's failures, so its high-water mark is asked too. */
static bool has_hit_limit(struct level *level)
{
    uint64_t before = level->limit_hits, limit = level->limit.limit_bytes;
    level->limit_hits = read_limit_hits(level);
    return level->limit_hits > before ||
           (version == 1 && read_value(level, "memory.max_usage_in_bytes", NULL) >= limit - limit / 100);
}

bool cgroup_has_new_kills(struct kill_record *kill)
{
    *kill = (struct kill_record){0};
    FOR_EACH (level, &levels) {
        uint64_t kills = level->counts_kills ? max_u64(read_kills(level), level->kills) : 0;
        kill->kills += kills - level->kills;
        level->kills = kills;
    }
    if (!kill->kills)
        return false;
    FOR_EACH (level, &levels) {
        if (level->limit.limit_bytes)
            kill->limit_hit |= has_hit_limit(level);
        if (level->limit.kernel_limit_bytes)
            kill->kernel_limit_hit |= read_value(level, "memory.kmem.failcnt", NULL) > level->kernel_limit_hits;
    }
    return true;
}

static void visit_line(char *line, void *context)
{
    void (**visit)(pid_t) = context;
    pid_t pid = (pid_t)strtol(line, NULL, 10);
    if (pid > 0)
        (*visit)(pid);
}

static bool list_below(int parent, const char *name, unsigned depth, void (*visit)(pid_t pid))
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    int list = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
    bool listed = for_each_line(list, visit_line, (void *)&visit);
    close(list);
    for (struct dirent *entry; depth && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            list_below(fd, entry->d_name, depth - 1, visit);
    closedir(folder);
    return listed;
}

bool cgroup_list_processes(void (*visit)(pid_t pid))
{
    if (limiting != SIZE_MAX)
        return list_below(levels.items[limiting].folder, ".", MAX_DEPTH, visit);
    bool listed = false;
    for (size_t i = 0; i < levels.count; i++)
        if (levels.items[i].has_processes)
            listed |= list_below(levels.items[i].folder, ".", 0, visit);
    return listed;
}
