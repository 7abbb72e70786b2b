/* A context that ends takes its pinned, registered and managed blocks with it, with no call for each. */
#pragma once

#include "gpu_calls.h"
#include "gpu_table.h"

/* After a call that made a block: notes the context and the device, as far as its library tells and they are unknown.
 */
void gpu_note_owner(const struct gpu_call *call, struct gpu_item *block);

/* Makes a call whose action is GPU_DESTROY_CONTEXT or one that follows it. */
int gpu_call_on_context(struct gpu_call *call);
