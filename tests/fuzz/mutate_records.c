/* Changes a decompressed trace record by record. Most changes of bytes would only end it early. */
#include "fuzz.h"
#include "memtrace/containers.h"
#include "memtrace/records.h"

enum change { CHANGE_NUMBER, CHANGE_STRING, CHANGE_DROP, CHANGE_REPEAT, CHANGE_INVENT, CHANGE_COUNT };

static uint64_t random_state;
static struct record record;

static uint64_t random_below(uint64_t bound)
{
    return hash_pair(++random_state, 0) % bound;
}

static uint64_t other_number(uint64_t number)
{
    uint64_t power = UINT64_C(1) << random_below(64);
    const uint64_t choices[] = {
        0,         random_below(4), random_below(16),       number + 1, number - 1, number * 2, number / 2, power,
        power - 1, UINT64_MAX,      random_below(512) * MIB};
    return choices[random_below(LENGTH_OF(choices))];
}

/* Puts the record, with one field changed or all of them made up, into `out`. */
static size_t rewrite(uint8_t *out, enum change change)
{
    static char text[256];
    if (change == CHANGE_INVENT)
        record = (struct record){.type = 1 + random_below(RECORD_TYPE_COUNT - 1)};
    const struct record_schema *schema = record_schema(record.type);
    if (!schema)
        return 0;
    uint64_t fields[32];
    record_unpack(&record, fields);
    size_t chosen = random_below(schema->number_count);
    for (size_t i = 0; i < schema->number_count; i++)
        if (change == CHANGE_INVENT || (change == CHANGE_NUMBER && i == chosen))
            fields[i] = other_number(fields[i]);
    if (change != CHANGE_NUMBER && schema->string_count) {
        const char **string =
            (const char **)(void *)(fields + schema->number_count) + random_below(schema->string_count);
        text[0] = '\0';
        append_text(text, sizeof text, *string);
        text[LLVMFuzzerMutate((uint8_t *)text, strlen(text) + 1, sizeof text) - 1] = '\0';
        *string = text;
    }
    return record_encode(out, (enum record_type)record.type, fields);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most_size, unsigned seed)
{
    static uint8_t added[MAX_RECORD_BYTES];
    random_state = (uint64_t)seed << 32;
    VECTOR(const uint8_t *) starts = {0};
    if (size > TRACE_MAGIC_SIZE && memcmp(data, TRACE_MAGIC, TRACE_MAGIC_SIZE) == 0 && random_below(8)) {
        const uint8_t *at = data + TRACE_MAGIC_SIZE + 1;
        do
            vector_push(&starts, at);
        while (record_decode(&at, data + size, &record) == DECODE_OK);
    }
    if (starts.count < 2) {
        vector_free(&starts);
        return LLVMFuzzerMutate(data, size, most_size);
    }

    const uint8_t *start = starts.items[random_below(starts.count - 1)], *end = start;
    record_decode(&end, data + size, &record);
    enum change change = (enum change)(random_below(2) ? CHANGE_NUMBER : random_below(CHANGE_COUNT));
    size_t added_size = change == CHANGE_DROP ? 0 : rewrite(added, change);
    if (change == CHANGE_REPEAT || change == CHANGE_INVENT)
        start = end = starts.items[random_below(starts.count)];
    vector_free(&starts);

    size_t before = (size_t)(start - data), after = size - (size_t)(end - data);
    if (before + added_size + after > most_size)
        return size;
    memmove(data + before + added_size, end, after);
    memcpy(data + before, added, added_size);
    return before + added_size + after;
}
