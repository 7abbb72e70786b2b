/* Writes RECORD_BLOCK and RECORD_RELEASE. Most blocks get neither, and show only in holdings and totals. */
#pragma once

#include "recorder/ingest/space.h"

/* Gives the block its id. `flags` are its event's. */
void block_write(const struct space *space, struct block *block, uint64_t size, unsigned flags);

/* Does nothing for a block that has no record. */
void block_write_release(const struct block *block, uint64_t time_us);

/* Writes a record for each large block born after this time that has none yet; if asked, for the samples too. */
void blocks_write_new(struct space *space, uint64_t since_us, bool with_samples);
