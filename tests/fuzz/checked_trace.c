/* The linker sends the recorder's writes here. Each record is encoded, decoded, and checked as the report would. */
#include "fuzz.h"
#include "trace/catalog.h"

struct trace;

static uint8_t bytes[MAX_RECORD_BYTES];

static void check(size_t size)
{
    static struct record record;
    static struct catalog catalog;
    const uint8_t *at = bytes;
    REQUIRE(record_decode(&at, bytes + size, &record) == DECODE_OK && at == bytes + size);
    if (record.type >= RECORD_MODULE && record.type <= RECORD_SITE)
        REQUIRE(!catalog_define(&catalog, &record, (struct circumstances){0}));
    if (record.type == RECORD_BLOCK) {
        struct block_record block;
        record_unpack(&record, &block);
        REQUIRE(catalog_site(&catalog, block.site) && block.time_us <= now_ns() / MICROSECOND_NS);
    }
}

void __wrap_trace_write(struct trace *trace, enum record_type type, const void *fields)
{
    (void)trace;
    check(record_encode(bytes, type, fields));
}

void __wrap_trace_write_numbers(struct trace *trace, enum record_type type, const uint64_t *numbers, size_t count)
{
    (void)trace;
    check(record_encode_numbers(bytes, type, numbers, count));
}

void __wrap_trace_note(struct trace *trace, uint32_t process, enum note_code code, uint64_t count, const char *text)
{
    __wrap_trace_write(trace, RECORD_NOTE, &(struct note_record){0, process, code, count, text});
}

void __wrap_trace_note_capacity(struct trace *trace, enum capacity capacity)
{
    __wrap_trace_note(trace, 0, NOTE_CAPACITY, capacity, NULL);
}
