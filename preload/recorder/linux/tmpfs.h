/* The file systems that live in memory, and the files on them. */
#pragma once

#include <sys/stat.h>

#include "memtrace/base.h"

/* Reads the mounts, and notes the time. */
void tmpfs_start(void);

bool tmpfs_has_device(dev_t device);

/* Whether the path lies on such a file system, by its name alone. */
bool tmpfs_may_hold(const char *path);

/* Whether the file was last changed before the job began. */
bool tmpfs_is_old(const struct stat *file);

/* Visits this user's files that changed since then, within a bound on their number. */
void tmpfs_for_each_new_file(void (*visit)(const char *path, const struct stat *file, void *context), void *context);

/* A name for the report, which lasts until the next call. Files that come in series share one. */
const char *tmpfs_label(const char *path);
