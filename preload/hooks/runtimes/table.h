/* The languages that the hooks know. The table is known when its users are compiled, so that their loops over it
 * unroll. */
#pragma once

#include "hooks/runtimes/runtime.h"

extern INTERNAL const struct runtime python_runtime, r_runtime, julia_runtime, java_runtime;

static const struct runtime *const runtimes[] = {&python_runtime, &r_runtime, &julia_runtime, &java_runtime};

enum { RUNTIME_COUNT = LENGTH_OF(runtimes) };

/* Calls that function of each provider that has it. */
#define RUNTIMES_CALL(function, ...)                                                                                   \
    for (size_t each = 0; each < RUNTIME_COUNT; each++)                                                                \
        if (runtimes[each]->function)                                                                                  \
    runtimes[each]->function(__VA_ARGS__)
