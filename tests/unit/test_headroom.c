#include "recorder/control/headroom.h"
#include "unit.h"

#define LIMIT_BYTES (1000 * MIB)

/* The use at which a job that climbs at this rate, and stops at `top_bytes`, is warned within an hour; or 0. */
static uint64_t warned_at(uint64_t bytes_per_second, uint64_t top_bytes)
{
    struct peak_trend trend = {0};
    for (uint64_t now_us = 0; now_us < 3600 * SECOND_US; now_us += 10 * MILLISECOND_US) {
        uint64_t bytes = min_u64(scale(now_us, bytes_per_second, SECOND_US), top_bytes);
        struct monitor_summary summary = {
            .used_bytes = bytes, .peak_bytes = bytes, .limit_bytes = LIMIT_BYTES, .is_enforced = true};
        if (headroom_is_running_out(&trend, &summary, now_us))
            return bytes;
    }
    return 0;
}

TEST(a_slow_leak_is_warned_in_the_last_fifth)
{
    assert_in_range(warned_at(MIB, LIMIT_BYTES), 800 * MIB, 825 * MIB);
}

TEST(a_fast_one_is_warned_earlier)
{
    assert_in_range(warned_at(400 * MIB, LIMIT_BYTES), 500 * MIB, 775 * MIB);
}

TEST(a_load_that_ends_near_the_limit_is_not)
{
    assert_int_equal(warned_at(10 * GIB, 950 * MIB), 0);
}

TEST(nor_is_a_climb_that_ends_far_from_it)
{
    assert_int_equal(warned_at(MIB, 700 * MIB), 0);
}

TEST(only_a_real_limit_withdraws_a_warning)
{
    struct monitor_summary summary = {.used_bytes = LIMIT_BYTES - MIB, .limit_bytes = LIMIT_BYTES};
    assert_false(headroom_is_too_small_to_warn(&summary));
    summary.is_enforced = true;
    assert_true(headroom_is_too_small_to_warn(&summary));
    summary.used_bytes = LIMIT_BYTES - 20 * MIB;
    assert_false(headroom_is_too_small_to_warn(&summary));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_leak_is_warned_in_the_last_fifth),
        cmocka_unit_test(a_fast_one_is_warned_earlier),
        cmocka_unit_test(a_load_that_ends_near_the_limit_is_not),
        cmocka_unit_test(nor_is_a_climb_that_ends_far_from_it),
        cmocka_unit_test(only_a_real_limit_withdraws_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
