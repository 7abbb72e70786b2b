#include "recorder/ingest/block_records.h"

#include "memtrace/ring.h"

void block_records_start(struct block_records *records, struct trace *trace)
{
    records->trace = records->calls.trace = trace;
}

void block_write(struct block_records *records, struct block *block, uint64_t size, unsigned flags)
{
    block->id = ++records->count;
    trace_write(records->trace, RECORD_BLOCK,
                &(struct block_record){block->id, block->born_us, block->origin, block->site, size,
                                       (flags & BLOCK_RESIZED) != 0});
}

void block_write_release(struct block_records *records, const struct block *block, uint64_t time_us)
{
    if (!block->id)
        return;
    trace_write(records->trace, RECORD_RELEASE, &(struct release_record){block->id, time_us});
    records->releases++;
}
