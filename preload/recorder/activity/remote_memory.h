/* Reads another process's memory through the descriptor that it has handed over.
 *
 * A read of a page that is not in RAM would bring it in: that may wait for swap, and charges the job at its limit. So
 * pagemap is asked first, and such a read fails. The interpreter's own file is the exception, as its untouched pages
 * hold constants, and are only cache.
 */
#pragma once

#include "memtrace/base.h"

enum {
    REMOTE_BLOCK_BYTES = 2048,     /* a read costs about the same up to here, and this holds a dozen frames */
    REMOTE_BLOCKS = 32,            /* the frames of a deep stack, and what is read for one of them */
    REMOTE_PAGES = 256,            /* more than a look visits */
    LARGEST_READ_BYTES = 256 << 10 /* the line table of a module of 10,000 lines */
};

struct remote_source {
    int memory_fd, pagemap_fd;
    uint64_t module_start, module_end; /* what may be read though it is not in RAM */
    uint64_t deadline_ns;              /* reads fail after this */
};

struct remote_memory {
    struct remote_source source;
    uint64_t reads; /* of blocks, so far */
    uint64_t resident_pages[REMOTE_PAGES], block_addresses[REMOTE_BLOCKS];
    unsigned char blocks[REMOTE_BLOCKS][REMOTE_BLOCK_BYTES];
    _Alignas(8) unsigned char result[LARGEST_READ_BYTES];
};

void remote_memory_begin(struct remote_memory *memory, struct remote_source source);

/* The `read` of struct cpython. It gives what an earlier read saw, until remote_memory_refresh. */
const void *remote_memory_read(void *memory, uintptr_t address, size_t size);
void remote_memory_refresh(void *memory);
