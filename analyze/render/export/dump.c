#include "render/export/dump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "memtrace/text.h"
#include "trace/reader.h"

struct dumper {
    FILE *out;
    uint64_t time_us;     /* records without a time of their own get the latest */
    uint64_t allocations; /* in calls records */
};

static void begin_line(struct dumper *dumper, const char *name)
{
    fprintf(dumper->out, "%" PRIu64 ".%06" PRIu64 " %s", dumper->time_us / SECOND_US, dumper->time_us % SECOND_US,
            name);
}

static void dump_calls(struct dumper *dumper, const struct record *record)
{
    const uint64_t *at = record->numbers + 2, *end = record->numbers + record->number_count;
    dumper->time_us = record->number_count >= 2 ? record->numbers[1] : dumper->time_us;
    while (at < end) {
        uint64_t word = *at++, subject = word >> CALL_FLAG_BITS, size = !(word & CALL_IS_FREE) && at < end ? *at++ : 0;
        dumper->time_us += (word & CALL_HAS_DELAY) && at < end ? *at++ : 0;
        begin_line(dumper, word & CALL_IS_FREE ? "free" : "allocate");
        if (word & CALL_IS_FREE)
            fprintf(dumper->out, " call=%" PRIu64 " process=%" PRIu64 "\n", dumper->allocations - subject,
                    record->numbers[0]);
        else
            fprintf(dumper->out, " call=%" PRIu64 " process=%" PRIu64 " site=%" PRIu64 " size=%" PRIu64 "\n",
                    ++dumper->allocations, record->numbers[0], subject, size);
    }
}

static void dump_string(FILE *out, const char *text)
{
    char *safe = terminal_safe(text);
    fputc('"', out);
    for (const char *at = safe; *at; at++)
        fprintf(out, "%s%c", *at == '"' ? "\\" : "", *at);
    fputc('"', out);
    free(safe);
}

static void dump_record(struct dumper *dumper, const struct record *record, const struct record_schema *schema)
{
    const char *names = schema->fields;
    for (size_t i = 0; i < schema->number_count; i++, names += strcspn(names, " ") + 1)
        if (starts_with(names, "time_us"))
            dumper->time_us = i < record->number_count ? record->numbers[i] : 0;
    begin_line(dumper, schema->name);
    names = schema->fields;
    for (size_t i = 0; i < schema->number_count + schema->string_count; i++) {
        int length = (int)strcspn(names, " ");
        if (i >= schema->number_count) {
            fprintf(dumper->out, " %.*s=", length, names);
            dump_string(dumper->out, i - schema->number_count < record->string_count
                                         ? record->strings[i - schema->number_count]
                                         : "");
        } else if (!starts_with(names, "time_us")) {
            fprintf(dumper->out, " %.*s=%" PRIu64, length, names, i < record->number_count ? record->numbers[i] : 0);
        }
        names += length + (names[length] != '\0');
    }
    for (size_t i = OBJECT_FIRST_BYTE; record->type == RECORD_OBJECT && i < record->number_count; i++)
        fprintf(dumper->out, "%s%02x", i == OBJECT_FIRST_BYTE ? " bytes=" : "", (uint8_t)record->numbers[i]);
    fputc('\n', dumper->out);
}

static void dump_trace(FILE *out, struct reader *reader)
{
    reader_include_calls(reader);
    struct dumper dumper = {.out = out};
    for (const struct record *record; (record = reader_next(reader)) && !ferror(out);) {
        if (record->type == RECORD_CALLS) {
            dump_calls(&dumper, record);
        } else if (record_schema(record->type)) {
            dump_record(&dumper, record, record_schema(record->type));
        } else {
            begin_line(&dumper, "unknown");
            fprintf(out, " type=%" PRIu64 "\n", record->type);
        }
    }
    if (reader_damage(reader))
        fprintf(out, "# the trace is %s here\n", reader_damage(reader));
}

const char *render_dump(FILE *out, const char *path)
{
    const char *error = NULL;
    for (struct reader *reader; path && (reader = reader_open(path, &error)); reader_close(reader)) {
        dump_trace(out, reader);
        path = reader_following(reader);
        if (path)
            fputs("# another trace begins here\n", out);
    }
    return error;
}
