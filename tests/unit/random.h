/* A seeded source of numbers, so that a property test fails the same way each time. */
#pragma once

#include "memtrace/base.h"

static inline uint64_t random_word(void)
{
    static uint64_t draws;
    return hash_pair(++draws, 0);
}

static inline uint64_t random_below(uint64_t bound)
{
    return random_word() % bound;
}
