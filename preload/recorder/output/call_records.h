/* Packs the small calls of `--sample 0` into RECORD_CALLS, at a few bytes each. */
#pragma once

#include "memtrace/base.h"

/* Returns the allocation's number, by which call_records_free names it. */
uint64_t call_records_allocate(uint32_t process, uint64_t time_us, uint32_t site, uint64_t size);
void call_records_free(uint32_t process, uint64_t time_us, uint64_t number);

void call_records_flush(void);
