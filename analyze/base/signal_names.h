#pragma once

#include "memtrace/base.h"

/* Interned: "SIGTERM", or "signal 40". */
const char *signal_name(uint64_t number);
