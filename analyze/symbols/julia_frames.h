/* Julia's frames, which come from the debug information of compiled code. */
#pragma once

#include "symbols/frame.h"

/* Makes a native frame a Julia one, if its line is in Julia code. */
void julia_frame_recognise(struct frame *frame);

/* Interned: "Base/array.jl" or "CSV/file.jl"; NULL for a file of the user's. */
const char *julia_library_file(const char *path);

enum frame_rank julia_frame_rank(const struct frame *frame);
