/* What a call to a GPU function does to host memory. */
#pragma once

#include "hooks/gpu/call.h"

/* Makes the call and records it. Its action is any but GPU_FIND_FUNCTION. */
int gpu_record_call(struct gpu_call *call);
