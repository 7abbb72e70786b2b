/* The languages whose frames the hooks can read. The table is known when its users are compiled, so that their loops
 * over it unroll. */
#pragma once

#include "hooks/runtimes/runtime.h"

extern INTERNAL const struct runtime python_runtime;

static const struct runtime *const runtimes[] = {&python_runtime};

enum { RUNTIME_COUNT = LENGTH_OF(runtimes) };
