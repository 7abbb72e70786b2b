/* Preloaded into the recorder, it stands in for Linux before 4.2, whose pagemap has no "exclusively mapped" bit. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    char link[64], path[256] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int is_pagemap = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/pagemap");
    ssize_t length = syscall(SYS_pread64, fd, buffer, size, offset);
    for (ssize_t i = 0; is_pagemap && i < length / 8; i++)
        ((uint64_t *)buffer)[i] &= ~(UINT64_C(1) << 56);
    return length;
}
