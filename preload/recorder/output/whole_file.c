#include "recorder/output/whole_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "memtrace/containers.h"

int whole_file_create(const char *path, const void *content, size_t size)
{
    char *folder = format_text("%.*s.", (int)(base_name(path) - path), path), nameless[32];
    int fd = open(folder, O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600);
    free(folder);
    if (fd < 0)
        return -1;
    snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", fd);
    flock(fd, LOCK_EX | LOCK_NB);
    if (write(fd, content, size) == (ssize_t)size && linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return fd;
    close(fd);
    return -1;
}
