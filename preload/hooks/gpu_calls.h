/* What happens around a call to a GPU function. Its arguments, its result and errno pass through unchanged. */
#pragma once

#include "gpu_functions.h"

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

/* Forgets the block at this address and tells the recorder, unless it is younger than the call that released it. */
void gpu_release_block(uint64_t address, const struct gpu_call *call);
