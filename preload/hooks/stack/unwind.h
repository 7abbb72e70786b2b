/* Walks the calling thread's native stack. docs/internals.md says why this is not libunwind. */
#pragma once

#include "hooks/runtimes/runtime.h"
#include "hooks/stack/walk_cache.h"

/* Fills in at most `capacity` frames, innermost first and without this library's own. Never reads unmapped memory.
 * Sets `is_cut` to whether frames beyond those were out of reach or of room. `cached` may be NULL. */
size_t unwind_stack(struct native_frame *frames, size_t capacity, struct cached_walk *cached, bool *is_cut);

/* Each step of a walk waits for two loads, which the job has driven out of the CPU's cache since the last. That walk
 * mostly had the same frames, so this starts all the loads at once. */
void unwind_prefetch(const struct native_frame *frames, size_t count);

/* A number that changes with each dlclose, and is 0 during one. */
uint32_t unwind_unloads(void);

/* Call around dlclose, after which other code may come to lie at the same addresses. */
void unwind_before_unload(void);
void unwind_after_unload(void);

void unwind_after_fork(void);
