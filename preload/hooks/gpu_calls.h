/* What happens around a call to a GPU function. Its arguments, its result and errno pass through unchanged. */
#pragma once

#include "gpu_functions.h"
#include "gpu_table.h"

struct gpu_call {
    const struct gpu_function *function;
    gpu_code *real;
    uintptr_t arguments[6];
    uint64_t start_ns;
    int real_errno;
};

/* Makes the call, and records what it does to host memory. */
int gpu_call(struct gpu_call *call);

/* Only makes the call. */
int gpu_pass_on(struct gpu_call *call);

/* The same, but whatever the driver maps or allocates meanwhile is put down to the item's stack. */
int gpu_pass_on_pinning(struct gpu_call *call, struct gpu_item *item);

/* What a call that has succeeded stored through its first argument. */
uint64_t gpu_result_of(const struct gpu_call *call);

/* Adds the item to the table, as of now. */
void gpu_remember(struct gpu_item *item);

void gpu_send_unpin(unsigned flags, uint64_t key, uint64_t time_ns);

/* Forgets the block at this address and tells the recorder, unless it is younger than the call that released it. */
void gpu_release_block(uint64_t address, const struct gpu_call *call);
