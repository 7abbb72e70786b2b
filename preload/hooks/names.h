#pragma once

#include <stdbool.h>

/* A sanitizer replaces strcmp, and calls our dlsym before its replacement works. */
static inline bool is_same_name(const char *first, const char *second)
{
    for (; *first && *first == *second; first++)
        second++;
    return *first == *second;
}
