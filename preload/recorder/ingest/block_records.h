/* Writes RECORD_BLOCK and RECORD_RELEASE. Most blocks get neither, and show only in holdings and totals. */
#pragma once

#include "recorder/ingest/range_map.h"
#include "recorder/output/call_records.h"

struct block_records {
    struct trace *trace;
    uint64_t count, releases;
    struct call_records calls; /* small blocks, with --sample 0 */
};

void block_records_start(struct block_records *records, struct trace *trace);

/* Gives the block its id, and writes it for the process that allocated it. `flags` are its event's. */
void block_write(struct block_records *records, struct block *block, uint64_t size, unsigned flags);

/* Does nothing for a block that has no record. */
void block_write_release(struct block_records *records, const struct block *block, uint64_t time_us);
