/* Another process's open and mapped files, as /proc shows them. No file is opened or read. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "memtrace/base.h"

/* False for what is no input of a job: devices, /dev/shm, pipes, deleted files, and the files of programs and packages.
 */
bool is_data_path(const char *path);

bool descriptor_path(pid_t pid, int fd, char path[PATH_MAX]);

/* False unless it is open for reading alone. */
bool descriptor_reading_position(pid_t pid, int fd, uint64_t *position);

/* False unless these addresses are one mapping, of a file that was opened for reading alone. */
bool mapping_read_only_path(pid_t pid, uint64_t start, uint64_t end, char path[PATH_MAX]);

/* 0 for anything but a regular file. From Linux 4.11, a network file system's server is not asked for the size. */
uint64_t descriptor_file_size(pid_t pid, int fd);
uint64_t process_file_size(pid_t pid, const char *path);
