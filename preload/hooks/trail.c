#include "trail.h"

static size_t set_of(uintptr_t origin)
{
    return (origin * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - TRAIL_SET_BITS);
}

__attribute__((no_sanitize_address)) static bool is_intact(const struct trail *trail)
{
    if (trail->origin < thread.readable_start || trail->origin + trail->last_offset >= thread.readable_end)
        return false;
    for (size_t i = 0; i < trail->count; i++)
        if (*(const uintptr_t *)(trail->origin + trail->offsets[i]) != trail->words[i])
            return false;
    return true;
}

uint64_t trails_recognise(const struct trails *trails, uintptr_t origin, uint32_t unloads)
{
    const struct trail *set = trails->sets[set_of(origin)];
    for (const struct trail *trail = set; trail < set + TRAIL_WAYS; trail++)
        if (trail->origin == origin && trail->unloads == unloads && trail->stack_key && is_intact(trail))
            return trail->stack_key;
    return 0;
}

struct trail *trails_start(struct trails *trails, uintptr_t origin, uint32_t unloads)
{
    struct trail *set = trails->sets[set_of(origin)], *trail = set;
    while (trail < set + TRAIL_WAYS && trail->origin)
        trail++;
    if (trail == set + TRAIL_WAYS)
        trail = &set[hash_add(0, trails->started++) % TRAIL_WAYS];
    trail->stack_key = trail->count = trail->last_offset = 0;
    trail->origin = origin;
    trail->unloads = unloads;
    return trail;
}

void trail_add(struct trail *trail, uintptr_t address, uintptr_t word)
{
    if (!trail->origin || address < trail->origin) /* the walk's own frames are always the same */
        return;
    uintptr_t offset = address - trail->origin;
    if (trail->count == TRAIL_WORDS || offset > UINT32_MAX || offset % sizeof word) {
        trail_abandon(trail);
        return;
    }
    trail->last_offset = (uint32_t)max_u64(trail->last_offset, offset);
    trail->offsets[trail->count] = (uint32_t)offset;
    trail->words[trail->count++] = word;
}
