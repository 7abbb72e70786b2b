/* How much memory the report itself has. */
#pragma once

#include "memtrace/base.h"

struct own_memory {
    uint64_t address_bytes, anonymous_bytes;
};

/* From the kernel's counters: mallinfo would walk every free block. */
struct own_memory own_memory_read(void);
