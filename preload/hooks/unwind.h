/* Walks the calling thread's native stack. docs/internals.md says why this is not libunwind. */
#pragma once

#include "hooks.h"

struct native_frame {
    uintptr_t address;   /* within the call instruction */
    uintptr_t frame_end; /* the frame's local variables lie below this */
    unsigned module;
};

/* Fills in at most `capacity` frames, innermost first and without this library's own. Never reads unmapped memory. */
size_t unwind_stack(struct native_frame *frames, size_t capacity);

/* Call around dlclose, after which other code may come to lie at the same addresses. */
void unwind_before_unload(void);
void unwind_after_unload(void);

void unwind_after_fork(void);
