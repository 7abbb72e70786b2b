/* memtrace --attach PID. */
#pragma once

#include "launcher/options.h"

/* Has a recorder watch the process until it ends or a signal comes, and prints the report. Returns the exit status. */
int attach_run(const struct options *options);
