/* Deletes old traces. These are users' files, so whatever is in doubt stays.
 *
 * A file is deleted only if it is named NAME.zst, is no link, may be written by its owner, holds a trace and nothing
 * else, is no longer being written, and is older than the age by its own clock and by the file system's. The walk
 * follows no link, stays on one file system, and leaves hidden folders out. No folder is deleted.
 */
#pragma once

#include "memtrace/base.h"

struct pruning {
    uint64_t age_s;
    bool is_dry;

    /* `problem` is NULL for a trace that is deleted, or would be. Otherwise it says why the path could not be dealt
     * with. */
    void (*tell)(const char *path, const char *problem);

    uint64_t deleted, deleted_bytes, problems;
    uint64_t spared; /* old files named NAME.zst that fail one of the other tests */
};

/* It ends all interned strings. */
void prune_below(const char *folder, struct pruning *pruning);
