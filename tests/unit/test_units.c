#include "memtrace/units.h"
#include "random.h"
#include "unit.h"

#define REFUSED UINT64_MAX

static uint64_t size_of(const char *text)
{
    uint64_t bytes;
    return parse_size(text, MIB, &bytes) ? bytes : REFUSED;
}

static uint64_t duration_of(const char *text)
{
    uint64_t duration_us;
    return parse_duration(text, &duration_us) ? duration_us : REFUSED;
}

TEST(sizes_as_people_type_them)
{
    static const char *const sixteen[] = {"16G", "16GB", "16GiB", "16g", "16gb", "16Gi", "16 GiB", "16384", "16.0G"};
    for (size_t i = 0; i < LENGTH_OF(sixteen); i++)
        assert_int_equal(size_of(sixteen[i]), 16 * GIB);
    assert_int_equal(size_of("1.5G"), 1536 * MIB);
    assert_int_equal(size_of(".5k"), 512);
    assert_int_equal(size_of("100B"), 100);
    assert_int_equal(size_of("2T"), 2048 * GIB);
    assert_int_equal(size_of("0"), 0);
}

TEST(what_is_no_size)
{
    static const char *const texts[] = {"",      "G",   "-1G",   "+1G",  "1,5G",  "1.G",
                                        "1.2.3", "16X", "16GBs", "16iB", "1e9",   "0x10",
                                        " 16G",  "16 ", "16G  ", "1G1",  "5000P", "99999999999999999999"};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (size_of(texts[i]) != REFUSED)
            fail_msg("'%s' was accepted", texts[i]);
}

TEST(times_as_people_type_them)
{
    assert_int_equal(duration_of("90"), 90 * SECOND_US);
    assert_int_equal(duration_of("1.5s"), 1500 * MILLISECOND_US);
    assert_int_equal(duration_of("250ms"), 250 * MILLISECOND_US);
    assert_int_equal(duration_of("5 min"), 300 * SECOND_US);
    assert_int_equal(duration_of("2h"), 7200 * SECOND_US);
    assert_int_equal(duration_of("05:30"), 330 * SECOND_US);
    assert_int_equal(duration_of("1:05:30"), 3930 * SECOND_US);
    assert_int_equal(duration_of("2-01:05:30"), (2 * 86400 + 3930) * SECOND_US);
    static const char *const texts[] = {"",        "s",      "-1",  "1:",    ":30",    "1:2:3:4",
                                        "1:30min", "5 days", "1-2", "1-2:3", "1-:2:3", "99999999999d"};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (duration_of(texts[i]) != REFUSED)
            fail_msg("'%s' was accepted", texts[i]);
}

TEST(sizes_as_people_read_them)
{
    assert_string_equal(format_size(0).text, "0 B");
    assert_string_equal(format_size(1023).text, "1023 B");
    assert_string_equal(format_size(MIB - 1).text, "1 MiB");
    assert_string_equal(format_size(MIB + MIB / 2).text, "1.5 MiB");
    assert_string_equal(format_size(305 * MIB).text, "305 MiB");
    assert_string_equal(format_size(4000000000).text, "3.7 GiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16 EiB");
}

TEST(a_printed_size_reads_back_and_the_mem_option_is_never_less)
{
    for (unsigned round = 0; round < 20000; round++) {
        uint64_t bytes = random_word() >> (6 + random_below(58));
        assert_true(distance(size_of(format_size(bytes).text), bytes) <= bytes / (bytes < 10 * KIB ? 3 : 19));
        assert_in_range(size_of(format_mem_option(bytes).text), bytes, bytes + MIB - 1);
    }
    assert_string_equal(format_mem_option(700 * MIB).text, "700M");
    assert_string_equal(format_mem_option(12 * GIB).text, "12G");
}

TEST(times_as_people_read_them)
{
    assert_string_equal(format_duration(0).text, "0 s");
    assert_string_equal(format_duration(1).text, "1 ms");
    assert_string_equal(format_duration(250 * MILLISECOND_US).text, "0.25 s");
    assert_string_equal(format_duration(1600 * MILLISECOND_US).text, "1.6 s");
    assert_string_equal(format_duration(250 * SECOND_US).text, "4 min 10 s");
    assert_string_equal(format_duration(12000 * SECOND_US).text, "3 h 20 min");
    assert_string_equal(format_duration(180000 * SECOND_US).text, "2 d 2 h");
    assert_string_equal(format_percent(1, 3).text, "33%");
    assert_string_equal(format_percent(1, 0).text, "0%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_as_people_type_them),
        cmocka_unit_test(what_is_no_size),
        cmocka_unit_test(times_as_people_type_them),
        cmocka_unit_test(sizes_as_people_read_them),
        cmocka_unit_test(a_printed_size_reads_back_and_the_mem_option_is_never_less),
        cmocka_unit_test(times_as_people_read_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
