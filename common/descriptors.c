#include "memtrace/descriptors.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

void descriptors_close_except(int first, int second)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != first && fd != second && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}
