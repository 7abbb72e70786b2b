/* stretch TRACE FROM_SECONDS TO_SECONDS HOURS: writes a decompressed trace in which that part of a run repeats for so
 * many hours, and prints its count of records to stderr. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "trace/reader.h"

static uint64_t written;

static void write_record(const struct record *record, uint64_t shift_us, uint64_t shift_ids)
{
    static uint8_t bytes[MAX_RECORD_BYTES];
    uint64_t fields[32];
    record_unpack(record, fields);
    if (record->type == RECORD_READING || record->type == RECORD_SNAPSHOT)
        fields[0] += shift_us;
    if (record->type == RECORD_BLOCK || record->type == RECORD_RELEASE) {
        fields[0] += shift_ids;
        fields[1] += shift_us;
    }
    fwrite(bytes, record_encode(bytes, (enum record_type)record->type, fields), 1, stdout);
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
    for (uint64_t round = 0; round * (to_us - from_us) < strtoull(arguments[4], NULL, 10) * 3600 * SECOND_US; round++) {
        uint64_t time_us = 0;
        reader_rewind(reader);
        for (const struct record *record; (record = reader_next(reader));) {
            time_us = record->type == RECORD_READING && record->number_count ? record->numbers[0] : time_us;
            if (time_us >= to_us)
                break;
            if (!round || (time_us >= from_us && can_repeat(record->type)))
                write_record(record, round * (to_us - from_us), round << 20);
        }
    }
    fprintf(stderr, "%" PRIu64 "\n", written);
    reader_close(reader);
    return 0;
}
