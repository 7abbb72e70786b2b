/* The lines of /proc/PID/mountinfo. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

struct mount {
    dev_t device;
    const char *root; /* the file system's folder that is mounted */
    const char *point, *type, *options;
};

/* Splits a line in place. False if it is not well formed. */
bool mount_parse(char *line, struct mount *mount);

/* The rest of `path` if it is `folder` or lies below it (empty, or starting with a slash); else NULL. */
const char *path_below(const char *path, const char *folder);
