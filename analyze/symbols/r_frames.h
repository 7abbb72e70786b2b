/* The places of R's frames. */
#pragma once

#include "symbols/frame.h"
#include "trace/catalog.h"

/* `frame` has what the trace says, as for any interpreted language. `stored` is where an earlier report found it, or
 * NULL. */
void r_frame_complete(struct frame *frame, const struct code *code, const struct location *stored);
