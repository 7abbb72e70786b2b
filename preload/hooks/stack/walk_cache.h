/* A walk of the stack is a function of where it starts and of a few words that it reads. The cache keeps those, and so
 * recognises the same stack again in a fraction of a walk's time. That pays where many calls are recorded. */
#pragma once

#include "hooks/base/hooks.h"

enum {
    CACHED_WALK_WORDS = 40,  /* makes an entry about 512 bytes; a deeper stack is walked every time */
    WALK_CACHE_SET_BITS = 5, /* 64 KiB in all, which stays in a core's cache */
    WALK_CACHE_WAYS = 4,     /* different calls often start at the same depth */
};

struct cached_walk {
    uintptr_t origin; /* the frame of the function that had the stack walked; 0 if the entry is of no use */
    uint64_t stack_key;
    uint64_t interpreted_hash; /* of what an interpreter was running in those frames; 0 in a process without one */
    uint32_t unloads, count, last_offset;
    uint32_t offsets[CACHED_WALK_WORDS]; /* from the origin */
    uintptr_t words[CACHED_WALK_WORDS];
};

/* For one thread at a time. */
struct walk_cache {
    struct cached_walk sets[1 << WALK_CACHE_SET_BITS][WALK_CACHE_WAYS];
    unsigned started;
};

/* The first cached walk, or the next after `previous`, that leads from this frame to the end of the calling thread's
 * stack; or NULL. `unloads` counts the occasions on which other code may have come to lie at a return address. */
const struct cached_walk *walk_cache_find(const struct walk_cache *cache, uintptr_t origin, uint32_t unloads,
                                          const struct cached_walk *previous);

/* An empty entry, in place of an old one. It is not recognised until it has been given a key. */
struct cached_walk *walk_cache_start(struct walk_cache *cache, uintptr_t origin, uint32_t unloads);

/* Notes that the walk depends on the word that it has read at this address. */
void cached_walk_add(struct cached_walk *cached, uintptr_t address, uintptr_t word);

/* For a walk that depends on more than words. */
static inline void cached_walk_abandon(struct cached_walk *cached)
{
    cached->origin = 0;
}
