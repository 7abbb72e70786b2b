/* R's frames: their places, and which of them are the user's. */
#pragma once

#include "symbols/frame.h"
#include "trace/catalog.h"

/* `frame` has what the trace says, as for any interpreted language. `stored` is where an earlier report found it, or
 * NULL. */
void r_frame_complete(struct frame *frame, const struct code *code, const struct location *stored);

/* The name of the package that it is in, or NULL. */
const char *r_frame_package(const struct frame *frame);

enum frame_rank r_frame_rank(const struct frame *frame);
