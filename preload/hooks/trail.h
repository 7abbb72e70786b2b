/* A walk of the stack is a function of where it starts and of a few words that it reads. A trail keeps those, and so
 * recognises the same stack again in a fraction of a walk's time. That pays where nearly every call is recorded. */
#pragma once

#include "hooks.h"

enum { TRAIL_WORDS = 40, TRAIL_SET_BITS = 5, TRAIL_WAYS = 4 };

struct trail {
    uintptr_t origin; /* the frame of the function that had the stack walked; 0 if the trail is of no use */
    uint64_t stack_key;
    uint32_t unloads, count, last_offset;
    uint32_t offsets[TRAIL_WORDS]; /* from the origin */
    uintptr_t words[TRAIL_WORDS];
};

/* For one thread at a time. */
struct trails {
    struct trail sets[1 << TRAIL_SET_BITS][TRAIL_WAYS];
    unsigned started;
};

/* The key of the calling thread's stack, if a trail leads from this frame to its end; or 0. `unloads` counts the
 * occasions on which other code may have come to lie at a return address. */
uint64_t trails_recognise(const struct trails *trails, uintptr_t origin, uint32_t unloads);

/* An empty trail, in place of an old one. It is not recognised until it has been given a key. */
struct trail *trails_start(struct trails *trails, uintptr_t origin, uint32_t unloads);

/* Notes that the walk depends on the word that it has read at this address. */
void trail_add(struct trail *trail, uintptr_t address, uintptr_t word);

/* For a walk that depends on more than words. */
static inline void trail_abandon(struct trail *trail)
{
    trail->origin = 0;
}
