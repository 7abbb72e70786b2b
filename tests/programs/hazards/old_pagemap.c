/* Preloaded into the recorder, it stands in for Linux before 4.2, whose pagemap has no "exclusively mapped" bit. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_file(int fd, const char *name)
{
    char link[64], path[256] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, name);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    int is_pagemap = is_file(fd, "/pagemap");
    ssize_t length = syscall(SYS_pread64, fd, buffer, size, offset);
    for (ssize_t i = 0; is_pagemap && i < length / 8; i++)
        ((uint64_t *)buffer)[i] &= ~(UINT64_C(1) << 56);
    return length;
}

/* With SLOW_SMAPS the job runs on between the reading of that file and of pagemap, as it does on a busy machine. */
ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t length = syscall(SYS_read, fd, buffer, size);
    if (length == 0 && getenv("SLOW_SMAPS") && is_file(fd, "/smaps"))
        usleep(20000);
    return length;
}
