/* What the table of cures knows of frames. */
#pragma once

#include "cures/table.h"
#include "symbols/stacks.h"

/* A pattern is "FILE" or "FILE FUNCTION". The file is a Python module's path below its package folder, or else the
 * base name of a script or a binary. */
bool frame_matches(const struct frame *frame, const char *pattern);

bool frame_has_trait(const struct frame *frame, enum trait trait);
