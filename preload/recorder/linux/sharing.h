/* How much of each region a process shares with others, from /proc/PID/smaps. That file takes a walk over every page,
 * so it is read only where pagemap does not say the same of each page: before Linux 4.2. */
#pragma once

#include <sys/types.h>

#include "memtrace/containers.h"

/* Only written pages are counted, as the others are a file's. */
struct shared_region {
    uint64_t start, end;
    uint64_t private_bytes, shared_bytes, anonymous_bytes;
};

struct sharing {
    pid_t pid;
    uint64_t anonymous_bytes; /* of the process, before the file was read */
    VECTOR(struct shared_region) regions;
};

/* Refills it, and returns it. */
const struct sharing *sharing_read(struct sharing *sharing, pid_t pid);

/* What the process has gained since then, in whichever regions. */
uint64_t sharing_gained_bytes(const struct sharing *sharing);

/* The sum of the regions that the range touches. */
struct shared_region sharing_around(const struct sharing *sharing, uint64_t start, uint64_t end);
