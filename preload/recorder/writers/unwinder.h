/* Turns a sample's registers and piece of stack into return addresses, with libunwind's remote interface.
 *
 * libunwind is loaded when it is first needed. A node that lacks it, and a build that lacked its header, record the
 * rest as usual.
 */
#pragma once

#include "recorder/ingest/sites.h"
#include "recorder/writers/code_files.h"
#include "recorder/writers/fault_ring.h"

struct unwinder;

/* Gives NULL and a reason if there is no libunwind. It may wait for a disk. */
struct unwinder *unwinder_load(const char **reason);

/* What is known of one process's code. All zeroes but the pid is a new one. */
struct code_map {
    pid_t pid;
    struct region_list regions;
    uint64_t read_ns, code_hash;
    void *address_space; /* libunwind's, with its cache of rules */
};

/* Reads /proc/PID/maps. If the process is gone, what is known stays. */
void code_map_read(struct unwinder *unwinder, struct code_map *map);
void code_map_free(struct unwinder *unwinder, struct code_map *map);

/* The sample's stack, as its number in the trace. It is marked as cut where no rule or no sampled byte leads further:
 * no frame is guessed. */
uint32_t unwinder_stack(struct unwinder *unwinder, struct code_map *map, struct sites *sites, const struct fault *fault,
                        const struct fault_stack *stack);

void unwinder_close_files(struct unwinder *unwinder);
