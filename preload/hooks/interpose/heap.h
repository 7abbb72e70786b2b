/* What the malloc family shares with C++'s operator new. */
#pragma once

#include "hooks/track/track.h"

/* After sampler_skips said no: whether this block is to be recorded. */
bool heap_should_record(size_t size);

/* Records the result of an allocation that track_begin began, and returns it. */
void *heap_finish(struct call *call, void *block);
