/* Tells the user's own code from libraries, by paths and names alone, so that it holds on any machine. */
#pragma once

#include "sources/python_paths.h"
#include "symbols/frame.h"

/* `callee` is NULL for the innermost frame. */
enum frame_rank frame_rank_of(const struct frame *frame, const struct frame *callee);

/* Whether a frame is a comprehension on its caller's line. The caller has the name that the user knows. */
bool is_comprehension_in(const struct frame *frame, const struct frame *caller);

/* Whether a binary is part of the system or of a Python package. */
bool is_library_path(const char *path);
