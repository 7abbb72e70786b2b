#include "recorder/control/pacing.h"
#include "unit.h"

#define LIMIT_BYTES (1024 * MIB)

enum { READING_COST_US = 30, SNAPSHOT_COST_US = 2000, SNAPSHOT_BYTES = 600, READING_BYTES = 40 };

struct outcome {
    uint64_t cost_us, trace_bytes, last_snapshot_bytes, highest_snapshot_bytes;
};

static void take_snapshot(struct pacing *pacing)
{
    pacing_begin_snapshot(pacing);
    pacing_note_snapshot(pacing);
}

/* Runs the recorder's loop against a job whose use is a function of time, until the time is up or the limit is hit. */
static struct outcome simulate_under(uint64_t limit_bytes, uint64_t (*used_bytes)(uint64_t time_us), uint64_t from_us,
                                     uint64_t until_us)
{
    struct pacing pacing = pacing_new();
    struct outcome outcome = {0};
    pacing.gauges[GAUGE_CGROUP].limit_bytes = limit_bytes;
    for (uint64_t now_us = 1; now_us < until_us && used_bytes(now_us) < limit_bytes;) {
        pacing_observe(&pacing, now_us, (uint64_t[GAUGE_COUNT]){used_bytes(now_us)});
        bool takes_snapshot = pacing_wants_snapshot(&pacing, POLL_DUE);
        uint64_t bytes = takes_snapshot ? SNAPSHOT_BYTES : pacing_wants_reading_written(&pacing) ? READING_BYTES : 0;
        uint64_t cost_us = takes_snapshot ? SNAPSHOT_COST_US : READING_COST_US;
        if (takes_snapshot) {
            take_snapshot(&pacing);
            outcome.last_snapshot_bytes = used_bytes(now_us);
            outcome.highest_snapshot_bytes = max_u64(outcome.highest_snapshot_bytes, outcome.last_snapshot_bytes);
        }
        if (bytes)
            pacing_note_written(&pacing, bytes);
        outcome.cost_us += now_us >= from_us ? cost_us : 0;
        outcome.trace_bytes += now_us >= from_us ? bytes : 0;
        now_us += cost_us + pacing_finish_poll(&pacing, cost_us, takes_snapshot, POLL_DUE);
    }
    return outcome;
}

static struct outcome simulate(uint64_t (*used_bytes)(uint64_t time_us), uint64_t from_us, uint64_t until_us)
{
    return simulate_under(LIMIT_BYTES, used_bytes, from_us, until_us);
}

static uint64_t rises_to_a_plateau(uint64_t time_us)
{
    return min_u64(time_us * 100, 900 * MIB);
}

static uint64_t cycles_near_the_limit(uint64_t time_us)
{
    return 700 * MIB + scale(280 * MIB, time_us % (100 * MILLISECOND_US), 100 * MILLISECOND_US);
}

static uint64_t fills_at_a_gigabyte_a_second(uint64_t time_us)
{
    return 100 * MIB + excess(time_us, 60 * SECOND_US) * KIB;
}

static uint64_t falls_back_and_climbs_again(uint64_t time_us)
{
    return time_us < SECOND_US ? scale(1020 * MIB, time_us, SECOND_US) : 900 * MIB + (time_us - SECOND_US) * 200;
}

TEST(a_job_that_cycles_near_its_limit_stays_within_the_budgets)
{
    struct outcome outcome = simulate(cycles_near_the_limit, 400 * SECOND_US, 4000 * SECOND_US);
    assert_in_range(outcome.cost_us, 1, 3600 * SECOND_US / 100);
    assert_in_range(outcome.trace_bytes, 1, 5000000);
    assert_in_range(outcome.highest_snapshot_bytes, 960 * MIB, 980 * MIB);
}

TEST(a_sudden_climb_is_measured_close_to_the_limit)
{
    assert_in_range(simulate(fills_at_a_gigabyte_a_second, 0, UINT64_MAX).last_snapshot_bytes, 1010 * MIB, LIMIT_BYTES);
}

TEST(so_is_one_below_an_earlier_peak)
{
    struct outcome outcome = simulate(falls_back_and_climbs_again, 0, SECOND_US + 600 * MILLISECOND_US);
    assert_in_range(outcome.last_snapshot_bytes, 960 * MIB, 1015 * MIB);
}

TEST(far_from_the_limit_a_rise_costs_less_and_its_top_is_still_measured)
{
    struct outcome near = simulate(rises_to_a_plateau, 0, 20 * SECOND_US);
    struct outcome far = simulate_under(64 * GIB, rises_to_a_plateau, 0, 20 * SECOND_US);
    assert_in_range(far.cost_us, 1, near.cost_us / 2);
    assert_int_equal(far.highest_snapshot_bytes, 900 * MIB);
}

TEST(a_job_that_was_once_near_its_limit_is_never_at_leisure_again)
{
    struct pacing pacing = pacing_new();
    pacing.gauges[GAUGE_CGROUP].limit_bytes = LIMIT_BYTES;
    pacing_observe(&pacing, 1, (uint64_t[GAUGE_COUNT]){10 * MIB});
    assert_true(pacing_at_leisure(&pacing, 100) > 100);
    pacing_observe(&pacing, 2, (uint64_t[GAUGE_COUNT]){LIMIT_BYTES / 2});
    pacing_observe(&pacing, 3, (uint64_t[GAUGE_COUNT]){10 * MIB});
    assert_int_equal(pacing_at_leisure(&pacing, 100), 100);
}

TEST(a_peak_that_came_during_a_slow_snapshot_is_still_unseen)
{
    struct pacing pacing = pacing_new();
    pacing.gauges[GAUGE_CGROUP].limit_bytes = LIMIT_BYTES;
    pacing_observe(&pacing, SECOND_US, (uint64_t[GAUGE_COUNT]){400 * MIB});
    pacing_begin_snapshot(&pacing);
    pacing_observe(&pacing, 5 * SECOND_US / 4, (uint64_t[GAUGE_COUNT]){500 * MIB});
    pacing_note_snapshot(&pacing);
    pacing_finish_poll(&pacing, SECOND_US / 4, true, POLL_DUE);
    pacing_observe(&pacing, 3 * SECOND_US / 2, (uint64_t[GAUGE_COUNT]){500 * MIB});
    assert_true(pacing_wants_snapshot(&pacing, POLL_CHECKPOINT));
}

TEST(the_last_small_step_of_a_rise_is_written_and_later_noise_is_not)
{
    struct pacing pacing = pacing_new();
    pacing.gauges[GAUGE_CGROUP].limit_bytes = LIMIT_BYTES;
    pacing_observe(&pacing, SECOND_US, (uint64_t[GAUGE_COUNT]){60 * MIB});
    pacing_note_written(&pacing, READING_BYTES);
    pacing_observe(&pacing, 11 * SECOND_US / 10, (uint64_t[GAUGE_COUNT]){60 * MIB + 100 * KIB});
    assert_true(pacing_wants_reading_written(&pacing));
    pacing_note_written(&pacing, READING_BYTES);
    pacing_observe(&pacing, 12 * SECOND_US / 10, (uint64_t[GAUGE_COUNT]){60 * MIB + 200 * KIB});
    assert_false(pacing_wants_reading_written(&pacing));
}

TEST(a_request_that_may_be_the_last_is_owed_one_snapshot_beyond_the_budgets)
{
    struct pacing pacing = pacing_new();
    pacing.gauges[GAUGE_CGROUP].limit_bytes = LIMIT_BYTES;
    pacing_observe(&pacing, 1, (uint64_t[GAUGE_COUNT]){800 * MIB});
    pacing_note_written(&pacing, READING_BYTES);
    pacing_observe(&pacing, SECOND_US, (uint64_t[GAUGE_COUNT]){800 * MIB});
    take_snapshot(&pacing);
    pacing_finish_poll(&pacing, 60 * MILLISECOND_US, true, POLL_DUE);
    pacing_observe(&pacing, 3 * SECOND_US / 2, (uint64_t[GAUGE_COUNT]){800 * MIB});
    assert_false(pacing_wants_snapshot(&pacing, POLL_DUE));
    assert_true(pacing_wants_snapshot(&pacing, POLL_URGENT));
    take_snapshot(&pacing);
    pacing_finish_poll(&pacing, 60 * MILLISECOND_US, true, POLL_URGENT);
    pacing_observe(&pacing, 2 * SECOND_US, (uint64_t[GAUGE_COUNT]){800 * MIB});
    assert_false(pacing_wants_snapshot(&pacing, POLL_URGENT));
    pacing_note_kill(&pacing);
    pacing_finish_poll(&pacing, 60 * MILLISECOND_US, false, POLL_DUE);
    assert_true(pacing_wants_snapshot(&pacing, POLL_URGENT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_cycles_near_its_limit_stays_within_the_budgets),
        cmocka_unit_test(a_sudden_climb_is_measured_close_to_the_limit),
        cmocka_unit_test(so_is_one_below_an_earlier_peak),
        cmocka_unit_test(far_from_the_limit_a_rise_costs_less_and_its_top_is_still_measured),
        cmocka_unit_test(a_job_that_was_once_near_its_limit_is_never_at_leisure_again),
        cmocka_unit_test(a_peak_that_came_during_a_slow_snapshot_is_still_unseen),
        cmocka_unit_test(the_last_small_step_of_a_rise_is_written_and_later_noise_is_not),
        cmocka_unit_test(a_request_that_may_be_the_last_is_owed_one_snapshot_beyond_the_budgets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
