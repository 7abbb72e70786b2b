/* The file systems that live in memory, and the files on them. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "memtrace/containers.h"

struct memory_mount {
    char *point;
    dev_t device;
    bool is_searched;     /* this user can write there, and no other mount covers it */
    uint64_t first_bytes; /* in use when the job began */
};

struct tmpfs {
    VECTOR(struct memory_mount) mounts;
    dev_t kernel_device; /* memfd, SysV and shared anonymous memory */
    time_t start_time;
    struct table first_of_pattern;              /* the hash of the one name that has had a pattern */
    char name[PATH_MAX], pattern[PATH_MAX + 2]; /* the last label */
};

/* Reads the mounts, and notes the time. */
void tmpfs_start(struct tmpfs *tmpfs);

bool tmpfs_has_device(const struct tmpfs *tmpfs, dev_t device);

/* Whether the path lies on such a file system, by its name alone. */
bool tmpfs_may_hold(const struct tmpfs *tmpfs, const char *path);

/* By how much the searched file systems have filled since then, whoever wrote to them. */
uint64_t tmpfs_gained_bytes(const struct tmpfs *tmpfs);

/* Whether the file was last changed before the job began. */
bool tmpfs_is_old(const struct tmpfs *tmpfs, const struct stat *file);

typedef void tmpfs_visitor(const char *path, const struct stat *file, uint64_t count, void *context);

/* Visits this user's files that changed since then. In a long series of like names, one stands for `count` files.
 * Returns false if there were too many to come to the end. */
bool tmpfs_for_each_new_file(const struct tmpfs *tmpfs, tmpfs_visitor *visit, void *context);

/* A name for the report, which lasts until the next call. Files that come in series share one. */
const char *tmpfs_label(struct tmpfs *tmpfs, const char *path);
