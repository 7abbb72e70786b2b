#include "recorder/control/forecast.h"
#include "unit.h"

#define LIMIT_BYTES (1000 * MIB)
#define LEAD_US (120 * SECOND_US)

/* The second at which the limit is first said to be within the lead; 0 if it is reached before, or not in 3 hours. */
static uint64_t due_at_s(uint64_t (*use_at)(uint64_t time_ms))
{
    struct forecast forecast = {0};
    for (uint64_t ms = 0; ms < UINT64_C(3) * 3600 * 1000 && use_at(ms) < LIMIT_BYTES; ms += 50)
        if (forecast_update(&forecast, ms * MILLISECOND_US, use_at(ms), LIMIT_BYTES) && forecast.left_us <= LEAD_US)
            return ms / 1000;
    return 0;
}

/* 300 MiB of imports in three seconds. */
static uint64_t start(uint64_t ms)
{
    return min_u64(ms, 3000) * MIB / 10;
}

static uint64_t leak(uint64_t ms)
{
    return start(ms) + ms * MIB / 1000;
}

static uint64_t leak_by_epochs(uint64_t ms)
{
    return start(ms) + ms / 100000 * 20 * MIB;
}

static uint64_t leak_below_batches(uint64_t ms)
{
    return leak(ms) + ms % 4000 * MIB / 40;
}

static uint64_t late_leak(uint64_t ms)
{
    return start(ms) + excess(ms, 7200000) * MIB / 200;
}

static uint64_t leak_after_higher_peak(uint64_t ms)
{
    return leak(ms) + (ms > 10000 && ms < 20000 ? 500 * MIB : 0);
}

static uint64_t plateau(uint64_t ms)
{
    return start(ms) + (ms > 60000 ? 650 * MIB : 0) + ms % 700 * KIB;
}

TEST(an_even_leak_is_foretold_by_the_lead)
{
    assert_in_range(due_at_s(leak), 700 - 125, 700 - 115);
}

TEST(so_is_one_that_takes_a_step_in_each_epoch)
{
    assert_in_range(due_at_s(leak_by_epochs), 3500 - 200, 3500 - 90);
}

TEST(it_is_the_peaks_of_a_cycle_that_reach_the_limit)
{
    assert_in_range(due_at_s(leak_below_batches), 400, 600 - 110);
}

TEST(a_late_and_fast_leak_is_foretold_halfway)
{
    assert_in_range(due_at_s(late_leak), 7200 + 68, 7200 + 72);
}

TEST(an_earlier_peak_does_not_hide_a_leak)
{
    assert_in_range(due_at_s(leak_after_higher_peak), 700 - 125, 700 - 110);
}

TEST(a_start_and_a_single_step_foretell_nothing)
{
    assert_int_equal(due_at_s(plateau), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_leak_is_foretold_by_the_lead),
        cmocka_unit_test(so_is_one_that_takes_a_step_in_each_epoch),
        cmocka_unit_test(it_is_the_peaks_of_a_cycle_that_reach_the_limit),
        cmocka_unit_test(a_late_and_fast_leak_is_foretold_halfway),
        cmocka_unit_test(an_earlier_peak_does_not_hide_a_leak),
        cmocka_unit_test(a_start_and_a_single_step_foretell_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
