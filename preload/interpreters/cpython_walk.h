/* Reads one thread's Python frames from the interpreter's own structures, with or without the GIL. */
#pragma once

#include "interpreters/cpython_code.h"

enum { KEY_LEFT_OUT = 0x1f }; /* of the frame that stands for repeated calls; real keys are hashes */
#define SPELLING_LEFT_OUT "(repeated calls left out)\0<python>"

/* Fills in at most `capacity` frames, innermost first, from at most `depth` of the thread's, and sets `is_cut` if there
 * are more. Deep in a recursion only calls that were not seen before are kept, which leaves room for the code that
 * started it. `state` is the address of the thread's PyThreadState, or 0. */
size_t cpython_walk(struct cpython *python, uintptr_t state, struct interpreted_frame *frames, size_t capacity,
                    size_t depth, bool *is_cut);

/* The same in two steps. `c_frame` serves only to fill in `run`, and may be 0. */
uintptr_t cpython_innermost_frame(struct cpython *python, uintptr_t state);
size_t cpython_walk_from(struct cpython *python, uintptr_t frame, uintptr_t c_frame, struct interpreted_frame *frames,
                         size_t capacity, size_t depth, bool *is_cut);
