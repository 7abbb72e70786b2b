/* Reads one thread's Python frames from the interpreter's own structures, with or without the GIL. */
#pragma once

#include "interpreters/cpython_code.h"

enum { KEY_LEFT_OUT = 0x1f }; /* of the frame that stands for repeated calls; real keys are hashes */

/* Fills in at most `capacity` frames, innermost first, from at most `depth` of the thread's, and sets `is_cut` if there
 * are more. Deep in a recursion only calls that were not seen before are kept, which leaves room for the code that
 * started it. `state` is the address of the thread's PyThreadState, or 0. */
size_t cpython_walk(struct cpython *python, uintptr_t state, struct interpreted_frame *frames, size_t capacity,
                    size_t depth, bool *is_cut);
