/* When one process was at its largest, which need not be when the job was. */
#pragma once

#include "memtrace/base.h"

struct process_peak {
    uint64_t time_us, bytes; /* of a snapshot; no bytes if none measured the process */
};

struct process_peak process_peak_find(const char *path, uint64_t pid);
