#include "memtrace/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "memtrace/base.h"

enum { MOST_TRIED = 1 << 16 };

void descriptors_close_except(int first, int second)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) { /* no /proc, or no number left to read it with */
        for (int fd = (int)min_u64((uint64_t)sysconf(_SC_OPEN_MAX), MOST_TRIED); fd >= 0; fd--)
            if (fd != first && fd != second)
                close(fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != first && fd != second && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

void descriptors_fill_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            open("/", O_RDONLY); /* in a bare chroot: it holds the number, and takes no writes */
}
