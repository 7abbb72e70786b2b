/* The error codes of calls that pin host memory. CUDA's runtime, its driver and HIP agree on these. */
#pragma once

#include "memtrace/base.h"

/* Whether the call failed for want of host memory, and not for want of a driver, say. */
bool pin_error_is_shortage(uint64_t error);

/* A clause for the user. */
const char *pin_error_meaning(uint64_t error);
