/* Host memory from cuMemCreate has a handle and no address. It lasts until it is both released and unmapped. */
#pragma once

#include "hooks/gpu/call.h"

/* What stands for the handle's address in events. No real address is the same. */
uint64_t gpu_key_of_handle(uint64_t handle);

/* Each makes a call with the action of its name. */
int gpu_retain_handle(struct gpu_call *call);
int gpu_release_handle(struct gpu_call *call);
int gpu_map_handle(struct gpu_call *call);
int gpu_unmap_handles(struct gpu_call *call);
