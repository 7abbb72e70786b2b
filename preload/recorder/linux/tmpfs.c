#include "recorder/linux/tmpfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "memtrace/linux.h"
#include "recorder/linux/mounts.h"
#include "recorder/linux/procfs.h"

enum {
    MAX_DEPTH = 8,          /* folders; each level holds a descriptor and a buffer */
    MAX_WORK = 2000000,     /* names read: bounds the time that one search takes from a snapshot */
    STAT_WORK = 20,         /* to ask for a file's size takes as long as to read so many names */
    FEWEST_OF_SERIES = 128, /* files that are asked for their size, and as many again each time that a series doubles */
    MAX_LABELS = 256,       /* each is a site in the trace; further files go by their folder */
};

struct walk {
    tmpfs_visitor *visit;
    void *context;
    dev_t device;
    size_t work;
    struct table series; /* how many files each has had */
    char path[PATH_MAX];
};

static uint64_t used_bytes(const char *point)
{
    struct statfs use;
    return statfs(point, &use) == 0 ? (use.f_blocks - use.f_bfree) * (uint64_t)use.f_bsize : 0;
}

static void add_mount(char *line, void *context)
{
    struct tmpfs *tmpfs = context;
    struct mount mount;
    if (!mount_parse(line, &mount) || (strcmp(mount.type, "tmpfs") != 0 && strcmp(mount.type, "ramfs") != 0) ||
        path_below(mount.point, "/sys") || path_below(mount.point, "/proc"))
        return;
    FOR_EACH (known, &tmpfs->mounts)
        if (known->device == mount.device && strcmp(known->point, mount.point) == 0)
            return;
    struct stat top;
    bool is_searched = access(mount.point, W_OK) == 0 && stat(mount.point, &top) == 0 && top.st_dev == mount.device;
    vector_push(&tmpfs->mounts, (struct memory_mount){copy_text(mount.point), mount.device, is_searched,
                                                      is_searched ? used_bytes(mount.point) : 0});
}

void tmpfs_start(struct tmpfs *tmpfs)
{
    tmpfs->first_of_pattern = TABLE_OF(uint64_t);
    tmpfs->start_time = time(NULL) - 1;
    int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    for_each_line(fd, add_mount, tmpfs);
    close(fd);
    struct stat file;
    fd = (int)syscall(SYS_memfd_create, "probe", LINUX_MFD_CLOEXEC);
    if (fd >= 0 && fstat(fd, &file) == 0)
        tmpfs->kernel_device = file.st_dev;
    close(fd);
}

bool tmpfs_has_device(const struct tmpfs *tmpfs, dev_t device)
{
    FOR_EACH (mount, &tmpfs->mounts)
        if (mount->device == device)
            return true;
    return device == tmpfs->kernel_device;
}

bool tmpfs_may_hold(const struct tmpfs *tmpfs, const char *path)
{
    FOR_EACH (mount, &tmpfs->mounts)
        if (path[0] == '/' && path_below(path, mount->point))
            return true;
    return starts_with(path, "/memfd:") && !starts_with(path, "/memfd:memtrace-");
}

uint64_t tmpfs_gained_bytes(const struct tmpfs *tmpfs)
{
    uint64_t bytes = 0;
    FOR_EACH (mount, &tmpfs->mounts) {
        const struct memory_mount *first = tmpfs->mounts.items;
        while (first < mount && !(first->is_searched && first->device == mount->device))
            first++;
        if (mount->is_searched && first == mount) /* bind mounts show the same figure */
            bytes += excess(used_bytes(mount->point), mount->first_bytes);
    }
    return bytes;
}

bool tmpfs_is_old(const struct tmpfs *tmpfs, const struct stat *file)
{
    return file->st_ctime < tmpfs->start_time;
}

/* For how many files this one stands; 0 if another stands for it. A series is known by its folder, and by the length
 * and the ending of its names. */
static uint64_t count_in_series(struct walk *walk, uint64_t folder_key, const struct dirent *entry)
{
    if (entry->d_type != DT_REG)
        return 1;
    uint64_t key = hash_text(folder_key + strlen(entry->d_name), strrchr(entry->d_name, '.')) | 1;
    uint64_t before = (*(uint64_t *)table_at(&walk->series, key))++;
    uint64_t stride = UINT64_C(1) << (63 - __builtin_clzll(before / FEWEST_OF_SERIES | 1));
    return before % stride ? 0 : stride;
}

static void walk_folder(const struct tmpfs *tmpfs, struct walk *walk, unsigned depth)
{
    DIR *folder = opendir(walk->path);
    size_t length = strlen(walk->path);
    uint64_t folder_key = hash_text(0, walk->path);
    for (struct dirent *entry; folder && ++walk->work < MAX_WORK && (entry = readdir(folder));) {
        struct stat file;
        uint64_t count = count_in_series(walk, folder_key, entry);
        walk->path[length] = '\0';
        walk->work += count ? STAT_WORK : 0;
        if (!count || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            !append_text(walk->path, sizeof walk->path, "/") ||
            !append_text(walk->path, sizeof walk->path, entry->d_name) ||
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0 ||
            file.st_dev != walk->device)
            continue;
        if (S_ISDIR(file.st_mode) && depth)
            walk_folder(tmpfs, walk, depth - 1);
        else if (S_ISREG(file.st_mode) && file.st_uid == geteuid() && file.st_blocks && !tmpfs_is_old(tmpfs, &file))
            walk->visit(walk->path, &file, count, walk->context);
    }
    if (folder)
        closedir(folder);
}

bool tmpfs_for_each_new_file(const struct tmpfs *tmpfs, tmpfs_visitor *visit, void *context)
{
    struct walk walk = {.visit = visit, .context = context, .series = TABLE_OF(uint64_t)};
    FOR_EACH (mount, &tmpfs->mounts) {
        walk.device = mount->device;
        snprintf(walk.path, sizeof walk.path, "%s", mount->point);
        if (mount->is_searched)
            walk_folder(tmpfs, &walk, MAX_DEPTH);
    }
    table_free(&walk.series);
    return walk.work < MAX_WORK;
}

/* The path with each run of digits in its last part as a star. */
static void write_pattern(const char *path, char *out)
{
    const char *name = base_name(path);
    for (const char *at = path; *at; at++) {
        if (at < name || *at < '0' || *at > '9')
            *out++ = *at;
        else if (at[1] < '0' || at[1] > '9')
            *out++ = '*';
    }
    *out = '\0';
}

const char *tmpfs_label(struct tmpfs *tmpfs, const char *path)
{
    char *name = tmpfs->name, *pattern = tmpfs->pattern;
    if (starts_with(path, "/SYSV"))
        return "SysV shared memory";
    if (starts_with(path, "/dev/zero") || starts_with(path, "[anon_shmem"))
        return "shared anonymous mapping";
    snprintf(name, sizeof tmpfs->name, "%s", path + starts_with(path, "/memfd:"));
    if (ends_with(name, " (deleted)"))
        name[strlen(name) - strlen(" (deleted)")] = '\0';

    write_pattern(name, pattern);
    uint64_t key = hash_text(0, pattern) | 1, own = hash_text(0, name) | 1;
    if (tmpfs->first_of_pattern.count >= MAX_LABELS && !table_find(&tmpfs->first_of_pattern, key)) {
        const char *second = name[0] == '/' ? strchr(name + 1, '/') : NULL,
                   *third = second ? strchr(second + 1, '/') : NULL;
        snprintf(pattern, sizeof tmpfs->pattern, "%.*s/*",
                 (int)((third    ? third
                        : second ? second
                                 : name) -
                       name),
                 name);
        return pattern;
    }
    uint64_t *first = table_at(&tmpfs->first_of_pattern, key);
    *first = !*first || *first == own ? own : 2; /* no name's hash is even */
    return *first == own ? name : pattern;
}
