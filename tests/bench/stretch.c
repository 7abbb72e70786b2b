/* stretch TRACE FROM_SECONDS TO_SECONDS HOURS: writes a decompressed trace in which that part of a run repeats for so
 * many hours, and prints its count of records to stderr. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "memtrace/containers.h"
#include "trace/reader.h"

struct unpacked {
    enum record_type type;
    uint64_t fields[32];
};

static uint64_t written;

static void write_record(struct unpacked record, uint64_t shift_us, uint64_t shift_ids)
{
    static uint8_t bytes[MAX_RECORD_BYTES];
    if (record.type == RECORD_READING || record.type == RECORD_SNAPSHOT)
        record.fields[0] += shift_us;
    if (record.type == RECORD_BLOCK || record.type == RECORD_RELEASE) {
        record.fields[0] += shift_ids;
        record.fields[1] += shift_us;
    }
    fwrite(bytes, record_encode(bytes, record.type, record.fields), 1, stdout);
    written++;
}

static bool can_repeat(uint64_t type)
{
    return type == RECORD_READING || (type >= RECORD_USAGE && type <= RECORD_RELEASE);
}

int main(int count, char **arguments)
{
    const char *error = "usage: stretch TRACE FROM_SECONDS TO_SECONDS HOURS";
    struct reader *reader = count == 5 ? reader_open(arguments[1], &error) : NULL;
    if (!reader) {
        fprintf(stderr, "%s\n", error);
        return 2;
    }
    uint64_t from_us = strtoull(arguments[2], NULL, 10) * SECOND_US,
             to_us = strtoull(arguments[3], NULL, 10) * SECOND_US;
    printf("%s%c", TRACE_MAGIC, TRACE_VERSION);
    VECTOR(struct unpacked) part = {0};
    uint64_t time_us = 0;
    for (const struct record *record; (record = reader_next(reader));) {
        struct unpacked unpacked = {.type = (enum record_type)record->type};
        record_unpack(record, unpacked.fields);
        time_us = record->type == RECORD_READING ? unpacked.fields[0] : time_us;
        if (time_us >= to_us)
            break;
        write_record(unpacked, 0, 0);
        if (time_us >= from_us && can_repeat(record->type))
            vector_push(&part, unpacked);
    }
    for (uint64_t round = 1; round * (to_us - from_us) < strtoull(arguments[4], NULL, 10) * 3600 * SECOND_US; round++)
        FOR_EACH (record, &part)
            write_record(*record, round * (to_us - from_us), round << 20);
    vector_free(&part);
    fprintf(stderr, "%" PRIu64 "\n", written);
    reader_close(reader);
    return 0;
}
