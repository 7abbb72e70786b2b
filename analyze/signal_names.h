/* How a process ended, in words. */
#pragma once

#include "trace/roster.h"

/* Kept: "SIGTERM", or "signal 40". */
const char *signal_name(uint64_t number);

/* Kept: "with exit status 3" or "by SIGTERM". */
const char *describe_end(const struct process *process);
