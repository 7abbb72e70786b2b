#include "memtrace/records.h"
#include "random.h"
#include "unit.h"

enum { MOST_FIELDS = 32 };

static uint8_t bytes[MAX_RECORD_BYTES];
static struct record record;

static enum decode_result decode(const void *data, size_t size)
{
    const uint8_t *at = data;
    enum decode_result result = record_decode(&at, at + size, &record);
    assert_ptr_equal(at, (const uint8_t *)data + (result == DECODE_OK ? size : 0));
    return result;
}

static const char **strings_of(uint64_t *fields, const struct record_schema *schema)
{
    return (void *)(fields + schema->number_count);
}

static void make_up(uint64_t *fields, const struct record_schema *schema)
{
    static char texts[MAX_RECORD_STRINGS][40];
    for (size_t i = 0; i < schema->number_count; i++)
        fields[i] = random_below(4) ? random_word() >> random_below(64) : 0;
    for (size_t i = 0; i < schema->string_count; i++) {
        for (size_t at = 0; at < sizeof texts[i] - 1; at++)
            texts[i][at] = (char)(random_below(16) ? random_below(256) : 0);
        strings_of(fields, schema)[i] = texts[i];
    }
}

TEST(every_record_comes_back_as_it_went_and_no_prefix_is_one)
{
    for (unsigned round = 0; round < 20000; round++) {
        enum record_type type = (enum record_type)(1 + round % (RECORD_TYPE_COUNT - 1));
        const struct record_schema *schema = record_schema(type);
        uint64_t sent[MOST_FIELDS], received[MOST_FIELDS];
        make_up(sent, schema);
        size_t size = record_encode(bytes, type, sent);
        for (size_t cut = 0; cut < size; cut++)
            assert_int_equal(decode(bytes, cut), DECODE_INCOMPLETE);
        assert_int_equal(decode(bytes, size), DECODE_OK);
        assert_int_equal(record.type, type);
        record_unpack(&record, received);
        assert_memory_equal(sent, received, schema->number_count * sizeof *sent);
        for (size_t i = 0; i < schema->string_count; i++)
            assert_string_equal(strings_of(sent, schema)[i], strings_of(received, schema)[i]);
    }
}

TEST(each_schema_names_all_of_its_fields)
{
    for (uint64_t type = 1; type < RECORD_TYPE_COUNT; type++) {
        const struct record_schema *schema = record_schema(type);
        size_t names = 1;
        for (const char *at = schema->fields; *at; at++)
            names += *at == ' ';
        assert_int_equal(names, schema->number_count + schema->string_count);
    }
    assert_null(record_schema(0));
    assert_null(record_schema(RECORD_TYPE_COUNT));
}

TEST(the_example_of_the_specification)
{
    size_t size = record_encode(bytes, RECORD_SIGNAL, &(struct signal_record){300, 15, 0, "sh"});
    assert_int_equal(size, 9);
    assert_memory_equal(bytes, "\x16\x02\x01\xac\x02\x0f\x73\x68", 9);
}

TEST(missing_fields_are_empty_and_extra_ones_are_ignored)
{
    struct module_record module;
    assert_int_equal(decode("\x06\x01\x00\x07", 4), DECODE_OK);
    record_unpack(&record, &module);
    assert_true(module.id == 7 && module.load_address == 0 && !*module.path && !*module.build_id);
    assert_int_equal(decode("\x06\x03\x03\x07\x08\x09x\0y\0z", 12), DECODE_OK);
    record_unpack(&record, &module);
    assert_true(module.id == 7 && module.load_address == 8 && *module.path == 'x' && *module.build_id == 'y');
}

TEST(the_limits_of_a_record)
{
    assert_int_equal(decode("\x00\x00\x00", 3), DECODE_INVALID);
    assert_int_equal(decode("\x01\x81\x20\x00", 4), DECODE_INVALID); /* 4,097 numbers */
    assert_int_equal(decode("\x01\x00\x11", 3), DECODE_INVALID);     /* 17 strings */
    assert_int_equal(decode("\x01\x01\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 14), DECODE_INVALID);

    static char long_text[MAX_STRING_BYTES + 100];
    memset(long_text, 'x', sizeof long_text - 1);
    size_t size = record_encode(bytes, RECORD_NOTE, &(struct note_record){.text = long_text});
    assert_int_equal(decode(bytes, size), DECODE_OK);
    assert_int_equal(strlen(record.strings[0]), MAX_STRING_BYTES);
    bytes[size - 1] = 'x';
    assert_int_equal(decode(bytes, size + 1), DECODE_INVALID);
}

TEST(skimming_passes_over_exactly_the_calls)
{
    for (size_t count = 0; count < 200; count++) {
        uint64_t numbers[200];
        for (size_t i = 0; i < count; i++)
            numbers[i] = random_word() >> (random_below(4) ? 50 + random_below(14) : random_below(64));
        size_t size = record_encode_numbers(bytes, RECORD_CALLS, numbers, count);
        memset(bytes + size, 1, 32);
        for (size_t available = 0; available < size + 32; available++) {
            const uint8_t *at = bytes;
            assert_int_equal(record_skim(&at, bytes + available, &record),
                             available < size ? DECODE_INCOMPLETE : DECODE_OK);
            assert_ptr_equal(at, available < size ? bytes : bytes + size);
        }
        assert_int_equal(record.number_count, 0);
    }
    record_encode_numbers(bytes, RECORD_CALLS, (uint64_t[]){1, 2}, 2);
    memset(bytes + 3, 0x80, sizeof bytes - 3);
    assert_int_equal(record_skim(&(const uint8_t *){bytes}, bytes + sizeof bytes, &record), DECODE_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_comes_back_as_it_went_and_no_prefix_is_one),
        cmocka_unit_test(each_schema_names_all_of_its_fields),
        cmocka_unit_test(the_example_of_the_specification),
        cmocka_unit_test(missing_fields_are_empty_and_extra_ones_are_ignored),
        cmocka_unit_test(the_limits_of_a_record),
        cmocka_unit_test(skimming_passes_over_exactly_the_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
