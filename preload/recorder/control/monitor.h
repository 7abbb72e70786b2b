/* Watches the job's memory: takes readings and snapshots, notices kills, and answers the hooks. */
#pragma once

#include "memtrace/ring.h"

/* `what_if_bytes` is --limit or 0. `ceiling_bytes` is what the job's own memory is held against without any limit. */
void monitor_start(uint64_t what_if_bytes, uint64_t ceiling_bytes);

/* Reads the rings, and polls if that is due or asked for. Returns the time until it should be called again. */
uint64_t monitor_run(void);

/* Gives a new ring the present thresholds. */
void monitor_set_thresholds(struct ring *ring);

/* Reads the kernel's kill counters. Call it before the end of a process that may be a victim is written. */
void monitor_check_kills(void);

/* The same for a process that left no exit mark. A signal may have ended it at a peak that no snapshot has seen. */
void monitor_check_sudden_end(void);

/* Takes and writes a reading now. */
void monitor_write_reading(void);

struct monitor_summary {
    uint64_t used_bytes, peak_bytes, limit_bytes;
    bool is_what_if, is_enforced;
    uint64_t kills, kill_us;
};

struct monitor_summary monitor_summary(void);
