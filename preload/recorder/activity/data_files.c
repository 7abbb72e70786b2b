#include "recorder/activity/data_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/linux.h"
#include "recorder/linux/procfs.h"

enum { LINK_NAME_BYTES = 64 };

bool is_data_path(const char *path)
{
    static const char *const starts[] = {"/dev/",   "/proc/",    "/sys/",       "/etc/",      "/lib/",
                                         "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/share/"};
    static const char *const parts[] = {"/site-packages/", "/dist-packages/", "/node_modules/", "/share/fonts/",
                                        ".so."};
    static const char *const ends[] = {" (deleted)", ".so",          ".pyc", ".whl", ".egg",           ".jar",
                                       ".jsa",       "/lib/modules", ".rdb", ".ji",  "/locale-archive"};
    bool is_data = path[0] == '/';
    for (size_t i = 0; i < LENGTH_OF(starts); i++)
        is_data = is_data && !starts_with(path, starts[i]);
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        is_data = is_data && !strstr(path, parts[i]);
    for (size_t i = 0; i < LENGTH_OF(ends); i++)
        is_data = is_data && !ends_with(path, ends[i]);
    return is_data;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool descriptor_path(pid_t pid, int fd, char path[PATH_MAX])
{
    char link[LINK_NAME_BYTES];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
    return read_link(link, path);
}

bool descriptor_reading_position(pid_t pid, int fd, uint64_t *position)
{
    char name[LINK_NAME_BYTES], text[128]; /* these two lines come first */
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    read_process_file(pid, name, text, sizeof text);
    const char *flags = find_key(text, "flags");
    *position = keyed_number(text, "pos");
    return flags && (strtoul(flags, NULL, 8) & (O_ACCMODE | O_PATH)) == O_RDONLY;
}

bool mapping_read_only_path(pid_t pid, uint64_t start, uint64_t end, char path[PATH_MAX])
{
    char link[LINK_NAME_BYTES];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start,
             round_up(end, (uint64_t)getpagesize()));
    struct stat status; /* the link has the permissions with which the file was opened */
    return lstat(link, &status) == 0 && !(status.st_mode & S_IWUSR) && read_link(link, path);
}

static uint64_t size_of(const char *path)
{
    struct linux_statx known;
    if (syscall(LINUX_SYS_STATX, AT_FDCWD, path, LINUX_AT_STATX_DONT_SYNC, LINUX_STATX_TYPE_AND_SIZE, &known) == 0)
        return S_ISREG(known.mode) ? known.size : 0;
    struct stat status;
    return (errno == ENOSYS || errno == EPERM) && stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? (uint64_t)status.st_size
               : 0;
}

uint64_t descriptor_file_size(pid_t pid, int fd)
{
    char link[LINK_NAME_BYTES];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
    return size_of(link);
}

uint64_t process_file_size(pid_t pid, const char *path)
{
    char *from_root = format_text("/proc/%d/root%s", pid, path); /* it may be in a container */
    uint64_t size = size_of(from_root);
    free(from_root);
    return size;
}
