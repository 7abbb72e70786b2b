#include "hooks/stack/walk_cache.h"

static size_t set_of(uintptr_t origin)
{
    return (origin * GOLDEN_RATIO_BITS) >> (64 - WALK_CACHE_SET_BITS);
}

__attribute__((no_sanitize_address)) static bool is_intact(const struct cached_walk *cached)
{
    if (cached->origin < thread.readable_start || cached->origin + cached->last_offset >= thread.readable_end)
        return false;
    for (size_t i = 0; i < cached->count; i++)
        if (*(const uintptr_t *)(cached->origin + cached->offsets[i]) != cached->words[i])
            return false;
    return true;
}

const struct cached_walk *walk_cache_find(const struct walk_cache *cache, uintptr_t origin, uint32_t unloads,
                                          const struct cached_walk *previous)
{
    const struct cached_walk *set = cache->sets[set_of(origin)];
    for (const struct cached_walk *cached = previous ? previous + 1 : set; cached < set + WALK_CACHE_WAYS; cached++)
        if (cached->origin == origin && cached->unloads == unloads && cached->stack_key && is_intact(cached))
            return cached;
    return NULL;
}

struct cached_walk *walk_cache_start(struct walk_cache *cache, uintptr_t origin, uint32_t unloads)
{
    struct cached_walk *set = cache->sets[set_of(origin)], *cached = set;
    while (cached < set + WALK_CACHE_WAYS && cached->origin)
        cached++;
    if (cached == set + WALK_CACHE_WAYS)
        cached = &set[hash_add(0, cache->started++) % WALK_CACHE_WAYS];
    cached->stack_key = cached->count = cached->last_offset = 0;
    cached->origin = origin;
    cached->unloads = unloads;
    return cached;
}

void cached_walk_add(struct cached_walk *cached, uintptr_t address, uintptr_t word)
{
    if (!cached->origin || address < cached->origin) /* the walk's own frames are always the same */
        return;
    uintptr_t offset = address - cached->origin;
    if (cached->count == CACHED_WALK_WORDS || offset > UINT32_MAX || offset % sizeof word) {
        cached_walk_abandon(cached);
        return;
    }
    cached->last_offset = (uint32_t)max_u64(cached->last_offset, offset);
    cached->offsets[cached->count] = (uint32_t)offset;
    cached->words[cached->count++] = word;
}
