/* A context that ends takes its pinned, registered and managed blocks with it, with no call for each. */
#pragma once

#include "hooks/gpu/call.h"

/* Makes a call whose action is GPU_DESTROY_CONTEXT or one that follows it. */
int gpu_call_on_context(struct gpu_call *call);
