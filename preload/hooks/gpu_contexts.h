/* A context that ends takes its pinned, registered and managed blocks with it, with no call for each. */
#pragma once

#include "gpu_calls.h"

/* After a call that made a block: notes its context and device if they are unknown and the library tells. */
void gpu_note_owner(const struct gpu_call *call, struct gpu_item *block);

/* Makes a call whose action is GPU_DESTROY_CONTEXT or one that follows it. */
int gpu_call_on_context(struct gpu_call *call);
