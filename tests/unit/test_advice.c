#include "explain/advice.h"
#include "unit.h"

static struct report killed_at_600_mib(struct holder crossing)
{
    static const struct kill kill = {.record.limit_hit = 1};
    return (struct report){.outcome = {.kind = OUTCOME_OOM_KILLED, .kill = &kill},
                           .limit = {.source = LIMIT_CGROUP_V2, .bytes = 600 * MIB},
                           .peak.bytes = 600 * MIB,
                           .ledger.bytes = 600 * MIB,
                           .focus = FOCUS_KILL,
                           .facts.job.scheduler = "",
                           .crossing = {.is_found = true, .holder = crossing, .open_bytes = crossing.room_bytes}};
}

TEST(the_margin_is_a_tenth_and_the_figure_is_round)
{
    static const uint64_t cases[][2] = {{10, 50}, {40, 100}, {629, 700}, {1000, 1100}, {5000, 5500}, {20480, 22528}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_int_equal(advice_with_margin(cases[i][0] * MIB), cases[i][1] * MIB);
    assert_true(advice_with_margin(UINT64_MAX) > UINT64_MAX / 8);
}

TEST(a_completed_job_needs_its_peak_and_its_swap)
{
    static const struct process command = {.has_ended = true, .has_status = true};
    struct report report = {.outcome = {.kind = OUTCOME_COMPLETED, .command = &command},
                            .facts.job.scheduler = "",
                            .limit = {.source = LIMIT_NODE, .bytes = 64 * GIB},
                            .peak = {.bytes = 300 * MIB, .swap_bytes = 100 * MIB}};
    struct advice advice = advice_derive(&report);
    assert_int_equal(advice.need_bytes, 400 * MIB);
    assert_int_equal(advice.mem_bytes, 450 * MIB);
    assert_false(advice.is_lower_bound);
    assert_int_equal(advice.basis, BASIS_MEASURED);
}

TEST(a_killed_job_needs_what_it_had_yet_to_write)
{
    static const struct {
        enum kind kind;
        enum basis basis;
        uint64_t room_bytes, need_mib, mem_mib;
    } cases[] = {
        {KIND_HEAP, BASIS_REQUEST, 400 * MIB, 1000, 1200},
        {KIND_HEAP, BASIS_GUESS, 20 * MIB, 620, 1200}, /* only just over */
        {KIND_HEAP, BASIS_GUESS, 0, 600, 1200},
        {KIND_MMAP, BASIS_GUESS, 4 * GIB, 600, 1200}, /* a reserve */
        {KIND_KERNEL, BASIS_GUESS, UNBOUNDED_ROOM_BYTES, 600, 1200},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct report report =
            killed_at_600_mib((struct holder){.kind = cases[i].kind, .room_bytes = cases[i].room_bytes});
        struct advice advice = advice_derive(&report);
        assert_int_equal(advice.need_bytes, cases[i].need_mib * MIB);
        assert_int_equal(advice.mem_bytes, cases[i].mem_mib * MIB);
        assert_int_equal(advice.basis, cases[i].basis);
        assert_true(advice.is_lower_bound);
    }
}

TEST(a_pin_needs_all_that_it_asked_for_whatever_backs_it)
{
    struct report report = killed_at_600_mib((struct holder){.kind = KIND_PINNED,
                                                             .resident_bytes = 100 * MIB,
                                                             .requested_bytes = 900 * MIB,
                                                             .room_bytes = UNBOUNDED_ROOM_BYTES});
    assert_int_equal(advice_derive(&report).need_bytes, 1400 * MIB);
}

TEST(a_job_that_failed_for_memory_is_never_advised_less_than_it_had)
{
    struct report report = killed_at_600_mib((struct holder){0});
    report.peak.bytes = report.ledger.bytes = 100 * MIB;
    assert_int_equal(advice_derive(&report).mem_bytes, 600 * MIB);
}

TEST(growth_with_no_end_gets_no_figure)
{
    struct report report = killed_at_600_mib((struct holder){0});
    report.growth = (struct growth){.reading = GROWTH_ENDLESS, .row.name = "cache", .rows = 1};
    assert_int_equal(advice_derive(&report).mem_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_margin_is_a_tenth_and_the_figure_is_round),
        cmocka_unit_test(a_completed_job_needs_its_peak_and_its_swap),
        cmocka_unit_test(a_killed_job_needs_what_it_had_yet_to_write),
        cmocka_unit_test(a_pin_needs_all_that_it_asked_for_whatever_backs_it),
        cmocka_unit_test(a_job_that_failed_for_memory_is_never_advised_less_than_it_had),
        cmocka_unit_test(growth_with_no_end_gets_no_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
