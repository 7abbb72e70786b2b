/* Packs the small calls of `--sample 0` into RECORD_CALLS, at a few bytes each. */
#pragma once

#include "recorder/output/trace.h"

struct call_records {
    struct trace *trace;
    uint64_t last_time_us, allocations;
    size_t count;
    uint64_t numbers[MAX_RECORD_NUMBERS]; /* of the record that is being filled */
};

/* Returns the allocation's number, by which call_records_free names it. */
uint64_t call_records_allocate(struct call_records *calls, uint32_t process, uint64_t time_us, uint32_t site,
                               uint64_t size);
void call_records_free(struct call_records *calls, uint32_t process, uint64_t time_us, uint64_t number);

void call_records_flush(struct call_records *calls);
