/* Samples of one thread's page faults, which the kernel writes into a ring.
 *
 * The ring overwrites its oldest sample, so it always has the last ones, also after the thread has been killed. The
 * kernel takes one ring's worth and then stops until it is told to go on. That bounds what a thread can be made to pay,
 * however suddenly it begins to fault.
 */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

enum {
    SAMPLED_STACK_BYTES = 8192, /* from NumPy's inner loops this reaches the interpreter */
    MOST_RING_SAMPLES = 15,     /* what fits into 128 KiB */
#ifdef __aarch64__
    SAMPLED_REGISTERS = 33,
    REGISTER_SP = 31,
    REGISTER_IP = 32,
#else
    SAMPLED_REGISTERS = 17,
    REGISTER_SP = 7,
    REGISTER_IP = 8,
#endif
};

/* These two have the kernel's layout. */
struct fault {
    uint64_t header, time_ns, address;
    uint64_t count; /* of the thread's faults while it was sampled */
    uint64_t abi, registers[SAMPLED_REGISTERS];
};

struct fault_stack {
    uint64_t capacity_bytes;
    uint8_t bytes[SAMPLED_STACK_BYTES]; /* from the stack pointer up */
    uint64_t size_bytes;
};

struct fault_ring {
    int fd;
    void *pages;
    uint64_t period;             /* faults to a sample */
    uint64_t paced, paced_ns;    /* the number of samples when the period was last looked at, and the time */
    uint64_t allowed, taken_end; /* the number at which the kernel stops, and that of the last sample taken out */
};

/* The first event on a machine takes the kernel tens of milliseconds to open. This opens one that counts nothing and is
 * never closed, which makes the later ones quick. Returns 0 or an errno. `sees_kernel`: faults inside system calls, as
 * in a read into fresh memory, may be sampled too. */
int fault_rings_prepare(bool *sees_kernel);

/* Returns 0 or an errno. */
int fault_ring_open(struct fault_ring *ring, pid_t thread, bool sees_kernel);
void fault_ring_close(struct fault_ring *ring);

/* Fits the period to the rate of faults, and lets the kernel go on. Each fault costs a little more while the kernel
 * counts, so with `may_rest`, a thread that has been sampled for a while is left alone most of the time. */
void fault_ring_pace(struct fault_ring *ring, bool may_rest);

/* Samples are numbered from 0. This is how many there have been. */
uint64_t fault_ring_end(const struct fault_ring *ring);

/* Copies a sample, with its stack unless that is NULL. False if it has been overwritten. */
bool fault_ring_read(const struct fault_ring *ring, uint64_t number, struct fault *fault, struct fault_stack *stack);
