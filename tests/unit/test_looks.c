#include "recorder/activity/progress.h"
#include "recorder/control/look_pacing.h"
#include "unit.h"

#define LIMIT_BYTES (1024 * MIB)

enum { LOOK_COST_US = 300, POLL_US = 1000 };

struct outcome {
    uint64_t cost_us, widest_gap_bytes, last_bytes;
};

/* With no snapshots to bring looks along. `peak_bytes` is what an earlier snapshot has seen. */
static struct outcome simulate(uint64_t (*used_bytes)(uint64_t time_us), uint64_t peak_bytes, uint64_t until_us)
{
    struct pacing pacing = pacing_new();
    struct look_pacing looks = {0};
    struct outcome outcome = {.last_bytes = used_bytes(0)};
    pacing.gauges[GAUGE_CGROUP] = (struct gauge){.limit_bytes = LIMIT_BYTES, .snapshot_peak_bytes = peak_bytes};
    for (uint64_t now_us = POLL_US; now_us < until_us && used_bytes(now_us) < LIMIT_BYTES; now_us += POLL_US) {
        pacing_observe(&pacing, now_us, (uint64_t[GAUGE_COUNT]){used_bytes(now_us)});
        enum look_scope scope = look_pacing_decide(&looks, &pacing, POLL_DUE, false);
        if (scope == LOOK_NONE)
            continue;
        look_pacing_note(&looks, &pacing, scope, LOOK_COST_US);
        outcome.cost_us += LOOK_COST_US;
        outcome.widest_gap_bytes = max_u64(outcome.widest_gap_bytes, excess(used_bytes(now_us), outcome.last_bytes));
        outcome.last_bytes = used_bytes(now_us);
    }
    return outcome;
}

static uint64_t fills_in_a_second(uint64_t time_us)
{
    return 100 * MIB + time_us * KIB;
}

static uint64_t cycles(uint64_t time_us)
{
    return 100 * MIB + time_us % (100 * MILLISECOND_US) * 4 * KIB;
}

TEST(a_rise_to_the_limit_is_followed_closely)
{
    struct outcome outcome = simulate(fills_in_a_second, 0, 2 * SECOND_US);
    assert_in_range(outcome.widest_gap_bytes, 1, LIMIT_BYTES / 25);
    assert_in_range(outcome.last_bytes, LIMIT_BYTES - 4 * MIB, LIMIT_BYTES);
}

TEST(a_job_that_cycles_pays_little)
{
    assert_in_range(simulate(cycles, 500 * MIB, 100 * SECOND_US).cost_us, 1, 100 * SECOND_US / 400);
}

static uint64_t known_bytes(const struct progress *file)
{
    enum input_basis basis;
    return progress_read_bytes(file, &basis);
}

TEST(a_position_that_jumps_or_goes_back_is_given_up)
{
    struct progress jumps = {.size_bytes = GIB, .is_open = true};
    progress_note_position(&jumps, 10 * MIB, 10 * MIB);
    assert_int_equal(known_bytes(&jumps), 10 * MIB);
    struct progress rewinds = jumps;
    progress_note_position(&jumps, 500 * MIB, 10 * MIB);
    progress_note_position(&rewinds, 5 * MIB, 10 * MIB);
    progress_note_position(&rewinds, 15 * MIB, 10 * MIB);
    assert_int_equal(known_bytes(&jumps) + known_bytes(&rewinds), 0);
}

TEST(reads_count_only_for_the_one_file_that_can_have_given_them)
{
    struct progress file = {.size_bytes = 100 * MIB, .is_open = true};
    progress_note_reads(&file, 20 * MIB, 1, true);
    assert_int_equal(known_bytes(&file), 20 * MIB);
    struct progress one_of_two = file, read_twice = file;
    progress_note_reads(&one_of_two, 20 * MIB, 2, false);
    progress_note_reads(&read_twice, 100 * MIB, 1, false);
    assert_int_equal(known_bytes(&one_of_two) + known_bytes(&read_twice), 0);
}

TEST(evicted_pages_stay_counted_unless_some_may_have_gone_unseen)
{
    struct progress file = {.size_bytes = MAPPING_PROBES * MIB, .is_mapped = true};
    progress_note_probes(&file, 0x0f);
    progress_note_probes(&file, 0x3c);
    assert_int_equal(known_bytes(&file), 6 * MIB);
    progress_note_probes(&file, 0xf00);
    assert_int_equal(known_bytes(&file), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rise_to_the_limit_is_followed_closely),
        cmocka_unit_test(a_job_that_cycles_pays_little),
        cmocka_unit_test(a_position_that_jumps_or_goes_back_is_given_up),
        cmocka_unit_test(reads_count_only_for_the_one_file_that_can_have_given_them),
        cmocka_unit_test(evicted_pages_stay_counted_unless_some_may_have_gone_unseen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
