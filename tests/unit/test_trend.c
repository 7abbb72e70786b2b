#include "memtrace/trend.h"
#include "unit.h"

enum { MOST_SAMPLES = 16 };

/* One size in MiB for each step of this length; a 0 after the first ends the list. */
static struct trend trend_over(const uint64_t mib[MOST_SAMPLES], uint64_t step_us)
{
    struct sample samples[MOST_SAMPLES];
    size_t count = 0;
    for (; count < MOST_SAMPLES && (mib[count] || !count); count++)
        samples[count] = (struct sample){count * step_us, .bytes = mib[count] * MIB};
    return trend_of(samples, count);
}

TEST(what_is_rising_and_by_how_much)
{
    static const struct {
        uint64_t gained_mib, mib[MOST_SAMPLES];
    } cases[] = {
        {90, {10, 20, 30, 40, 50, 60, 70, 80, 90, 100}},
        {50, {10, 10, 10, 10, 10, 10, 20, 30, 40, 50, 60}},       /* after a quiet time */
        {60, {1, 500, 510, 520, 530, 540, 550, 560}},             /* after a load */
        {100, {60, 20, 80, 40, 100, 60, 120, 80, 140, 100, 160}}, /* under a cycle */
        {50, {10, 10, 20, 20, 30, 30, 40, 40, 50, 50, 60, 60}},   /* in steps */
        {0, {10, 30, 50, 70, 90, 110, 110, 110, 110, 110, 110}},  /* it has levelled off */
        {0, {10, 90, 10, 90, 10, 90, 10, 90, 10, 90}},            /* a cycle alone */
        {0, {10, 10, 10, 50, 50, 50, 90, 90, 90, 130}},           /* a few events */
        {0, {100, 90, 80, 70, 60, 50}},
        {0, {10, 20}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_int_equal(trend_over(cases[i].mib, SECOND_US).gained_bytes / MIB, cases[i].gained_mib);
}

TEST(the_pace_does_not_matter)
{
    static const uint64_t mib[MOST_SAMPLES] = {5, 5, 5, 15, 25, 35, 45, 55, 65};
    struct trend fast = trend_over(mib, MILLISECOND_US), slow = trend_over(mib, 100000 * SECOND_US);
    assert_int_equal(fast.first, 2);
    assert_int_equal(slow.first, 2);
    assert_int_equal(fast.half_us, 5 * MILLISECOND_US);
    assert_int_equal(fast.bytes_per_second, 10000 * MIB);
    assert_int_equal(slow.bytes_per_second, 10 * MIB / 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_rising_and_by_how_much),
                                       cmocka_unit_test(the_pace_does_not_matter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
