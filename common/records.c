#include "memtrace/records.h"

#define NUMBERS_ONLY(type) sizeof(struct type) / sizeof(uint64_t), 0
#define STRINGS_FROM(type, field)                                                                                      \
    offsetof(struct type, field) / sizeof(uint64_t),                                                                   \
        (sizeof(struct type) - offsetof(struct type, field)) / sizeof(char *)

static const struct record_schema schemas[RECORD_TYPE_COUNT] = {
    [RECORD_HEADER] = {"header",
                       "start_unix_us sample_bytes page_bytes node_ram_bytes cpus option_limit_bytes "
                       "memtrace_version host user",
                       STRINGS_FROM(header_record, memtrace_version)},
    [RECORD_JOB] = {"job",
                    "restart nodes cpus gpus end_unix_s request_basis request_each_bytes request_bytes "
                    "scheduler job_id job_name array_job_id array_task step node account partition cluster output",
                    STRINGS_FROM(job_record, scheduler)},
    [RECORD_DIRECTIVE] = {"directive", "line state text correction", STRINGS_FROM(directive_record, text)},
    [RECORD_LIMIT] = {"limit",
                      "time_us cgroup_version limit_bytes high_bytes kernel_limit_bytes kills_whole_group cgroup",
                      STRINGS_FROM(limit_record, cgroup)},
    [RECORD_READING] = {"reading",
                        "time_us own_bytes used_bytes cache_bytes dirty_bytes swap_bytes shmem_bytes kernel_bytes "
                        "page_table_bytes socket_bytes throttle_events",
                        NUMBERS_ONLY(reading_record)},
    [RECORD_MODULE] = {"module", "id load_address path build_id", STRINGS_FROM(module_record, path)},
    [RECORD_CODE] = {"code", "id process function file", STRINGS_FROM(code_record, function)},
    [RECORD_FRAME] = {"frame", "id caller language owner position", NUMBERS_ONLY(frame_record)},
    [RECORD_SITE] = {"site", "id role stack label symbol", STRINGS_FROM(site_record, label)},
    [RECORD_PROCESS] = {"process", "id time_us pid parent replaces flags rank_plus_one sample_bytes command folder",
                        STRINGS_FROM(process_record, command)},
    [RECORD_USAGE] = {"usage",
                      "process anonymous_bytes shmem_bytes page_table_bytes address_bytes data_bytes peak_rss_bytes "
                      "released_bytes cpus sample_bytes",
                      NUMBERS_ONLY(usage_record)},
    [RECORD_HOLDING] =
        {"holding",
         "process site origin private_bytes shared_bytes requested_bytes blocks orphaned_bytes threads fill_per_mille",
         NUMBERS_ONLY(holding_record)},
    [RECORD_SNAPSHOT] = {"snapshot", "time_us user_us", NUMBERS_ONLY(snapshot_record)},
    [RECORD_BLOCK] = {"block", "id time_us process site size is_resized", NUMBERS_ONLY(block_record)},
    [RECORD_RELEASE] = {"release", "id time_us", NUMBERS_ONLY(release_record)},
    [RECORD_CALLS] = {"calls", "process time_us", 2, 0},
    [RECORD_TOTALS] = {"totals", "site calls allocated_bytes", NUMBERS_ONLY(totals_record)},
    [RECORD_REFUSAL] = {"refusal",
                        "time_us process site size error address_bytes address_limit_bytes data_bytes data_limit_bytes "
                        "mappings is_thread_stack is_of_huge_pages mapper_site mapper_bytes",
                        NUMBERS_ONLY(refusal_record)},
    [RECORD_END] = {"end", "time_us process kind exit_code peak_rss_bytes", NUMBERS_ONLY(end_record)},
    [RECORD_STATUS] = {"status", "time_us process exit_code signal waited_us", NUMBERS_ONLY(status_record)},
    [RECORD_KILL] = {"kill", "time_us kills limit_hit kernel_limit_hit", NUMBERS_ONLY(kill_record)},
    [RECORD_SIGNAL] = {"signal", "time_us signal sender_pid sender", STRINGS_FROM(signal_record, sender)},
    [RECORD_NOTE] = {"note", "time_us process code count text", STRINGS_FROM(note_record, text)},
    [RECORD_SYMBOL] = {"symbol", "module position level line function file", STRINGS_FROM(symbol_record, function)},
    [RECORD_EXECUTING] = {"executing", "time_us process thread stack state unchanged_frames",
                          NUMBERS_ONLY(executing_record)},
    [RECORD_WRITER] = {"writer", "time_us process thread stack site faults", NUMBERS_ONLY(writer_record)},
    [RECORD_INPUT] = {"input", "time_us process read_bytes size_bytes basis path", STRINGS_FROM(input_record, path)},
    [RECORD_WORDS] = {"words", "time_us process is_last size_bytes limit_bytes kind phrase said",
                      STRINGS_FROM(words_record, phrase)},
    [RECORD_SETTING] = {"setting", "process name value", STRINGS_FROM(setting_record, name)},
    [RECORD_PRESSURE] = {"pressure", "time_us span_us major_faults counts_refaults refault_bytes waiting_us user_us",
                         NUMBERS_ONLY(pressure_record)},
    [RECORD_OPENMP] = {"openmp", "time_us process stack_bytes reports_faults", NUMBERS_ONLY(openmp_record)},
    [RECORD_EARLY_SIGNAL] = {"early_signal", "time_us pid state signal share lead_us used_bytes limit_bytes left_us",
                             NUMBERS_ONLY(early_signal_record)},
    [RECORD_MARK] = {"mark", "time_us pid skipped is_of_shell text", STRINGS_FROM(mark_record, text)},
    [RECORD_KEEPER] = {"keeper",
                       "time_us pid id kind containers length since_us added kept_bytes shared_bytes before_bytes "
                       "process_bytes name function",
                       STRINGS_FROM(keeper_record, name)},
    [RECORD_OBJECT] = {"object", "module file_bytes offset", OBJECT_FIRST_BYTE, 0},
    [RECORD_HEAP] = {"heap", "time_us process kept_bytes most_bytes flags", STRINGS_FROM(heap_record, flags)},
};

const struct record_schema *record_schema(uint64_t type)
{
    return type < RECORD_TYPE_COUNT && schemas[type].name ? &schemas[type] : NULL;
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    if (LIKELY(value < 1 << 14)) { /* without a branch, as one byte and two come in no order */
        unsigned is_long = value >= 0x80;
        out[0] = (uint8_t)((value & 0x7f) | is_long << 7);
        out[1] = (uint8_t)(value >> 7);
        return out + 1 + is_long;
    }
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static size_t encode(uint8_t *start, enum record_type type, const uint64_t *numbers, size_t number_count,
                     const char *const *strings, size_t string_count)
{
    while (number_count && numbers[number_count - 1] == 0 && type != RECORD_CALLS)
        number_count--;
    uint8_t *out = put_varint(put_varint(put_varint(start, type), number_count), string_count);
    for (size_t i = 0; i < number_count; i++)
        out = put_varint(out, numbers[i]);
    for (size_t i = 0; i < string_count; i++) {
        const char *text = strings[i] ? strings[i] : "";
        out = mempcpy(out, text, strnlen(text, MAX_STRING_BYTES));
        *out++ = '\0';
    }
    return (size_t)(out - start);
}

size_t record_encode(uint8_t *out, enum record_type type, const void *fields)
{
    const struct record_schema *schema = &schemas[type];
    const void *strings = (const uint64_t *)fields + schema->number_count;
    return encode(out, type, fields, schema->number_count, strings, schema->string_count);
}

size_t record_encode_numbers(uint8_t *out, enum record_type type, const uint64_t *numbers, size_t count)
{
    return encode(out, type, numbers, count, NULL, 0);
}

static inline enum decode_result get_varint(const uint8_t **cursor, const uint8_t *end, uint64_t *value)
{
    uint64_t result = 0;
    if (LIKELY(end - *cursor >= MAX_VARINT_BYTES)) {
        const uint8_t *at = *cursor;
#pragma GCC unroll 10
        for (unsigned i = 0; i < MAX_VARINT_BYTES; i++) {
            result |= (uint64_t)(at[i] & 0x7f) << (7 * i);
            if (at[i] < 0x80) {
                *cursor = at + i + 1;
                *value = result;
                return DECODE_OK;
            }
        }
        return DECODE_INVALID;
    }
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (*cursor == end)
            return DECODE_INCOMPLETE;
        uint8_t byte = *(*cursor)++;
        result |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return DECODE_OK;
        }
    }
    return DECODE_INVALID;
}

/* Each varint has one byte with its top bit clear. */
static enum decode_result skip_varints(const uint8_t **cursor, const uint8_t *end, uint64_t count)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    const uint8_t *at = *cursor, *furthest = at + min_u64((size_t)(end - at), count * MAX_VARINT_BYTES);
    bool has_all = (size_t)(end - at) >= count * MAX_VARINT_BYTES;
    for (uint64_t word; count >= sizeof word && (size_t)(furthest - at) >= sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        count -= ((~word >> 7) & each_byte) * each_byte >> 56;
    }
    for (; count && at < furthest; at++)
        count -= *at < 0x80;
    *cursor = at;
    return !count ? DECODE_OK : has_all ? DECODE_INVALID : DECODE_INCOMPLETE;
}

static inline enum decode_result decode(const uint8_t **cursor, const uint8_t *end, struct record *record,
                                        bool skips_calls)
{
    const uint8_t *at = *cursor;
    uint64_t head[3];
    for (size_t i = 0; i < LENGTH_OF(head); i++) {
        enum decode_result result = get_varint(&at, end, &head[i]);
        if (result != DECODE_OK)
            return result;
    }
    if (head[0] == 0 || head[1] > MAX_RECORD_NUMBERS || head[2] > MAX_RECORD_STRINGS)
        return DECODE_INVALID;
    record->type = head[0];
    record->number_count = head[1];
    record->string_count = head[2];

    if (skips_calls && record->type == RECORD_CALLS) {
        enum decode_result result = skip_varints(&at, end, head[1]);
        if (result != DECODE_OK)
            return result;
        record->number_count = head[1] = 0;
    }
    for (size_t i = 0; i < head[1]; i++) {
        enum decode_result result = get_varint(&at, end, &record->numbers[i]);
        if (result != DECODE_OK)
            return result;
    }
    for (size_t i = 0; i < head[2]; i++) {
        size_t available = (size_t)(end - at);
        const uint8_t *terminator = memchr(at, '\0', min_u64(available, MAX_STRING_BYTES + 1));
        if (!terminator)
            return available > MAX_STRING_BYTES ? DECODE_INVALID : DECODE_INCOMPLETE;
        record->strings[i] = (const char *)at;
        at = terminator + 1;
    }
    *cursor = at;
    return DECODE_OK;
}

enum decode_result record_decode(const uint8_t **cursor, const uint8_t *end, struct record *record)
{
    return decode(cursor, end, record, false);
}

enum decode_result record_skim(const uint8_t **cursor, const uint8_t *end, struct record *record)
{
    return decode(cursor, end, record, true);
}

void record_unpack(const struct record *record, void *fields)
{
    const struct record_schema *schema = &schemas[record->type];
    uint64_t *numbers = fields;
    const char **strings = (void *)(numbers + schema->number_count);
    for (size_t i = 0; i < schema->number_count; i++)
        numbers[i] = i < record->number_count ? record->numbers[i] : 0;
    for (size_t i = 0; i < schema->string_count; i++)
        strings[i] = i < record->string_count ? record->strings[i] : "";
}
