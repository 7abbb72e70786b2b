#include "run/limit.h"
#include "unit.h"

static struct facts node_of_64_gib(uint64_t cgroup_gib, uint64_t high_gib, uint64_t request_gib, uint64_t option_gib)
{
    return (struct facts){
        .header = {.node_ram_bytes = 64 * GIB, .option_limit_bytes = option_gib * GIB},
        .job.request_bytes = request_gib * GIB,
        .cgroup = {
            .cgroup_version = 2, .limit_bytes = cgroup_gib * GIB, .high_bytes = high_gib * GIB, .cgroup = "/system"}};
}

static void assert_limit(struct limit limit, uint64_t source, uint64_t gib)
{
    assert_int_equal(limit.source, source);
    assert_int_equal(limit.bytes, gib * GIB);
}

TEST(the_tightest_limit_holds_where_none_was_hit)
{
    static const uint64_t cases[][6] = {
        /* cgroup, memory.high, request, memtrace --limit */
        {0, 0, 0, 0, LIMIT_NODE, 64},         {8, 0, 8, 0, LIMIT_CGROUP_V2, 8},      {8, 6, 8, 0, LIMIT_CGROUP_V2, 6},
        {0, 0, 8, 0, LIMIT_SLURM_REQUEST, 8}, {60, 0, 8, 0, LIMIT_SLURM_REQUEST, 8}, {16, 0, 8, 0, LIMIT_CGROUP_V2, 16},
        {8, 0, 0, 4, LIMIT_OPTION, 4},        {8, 0, 0, 12, LIMIT_CGROUP_V2, 8},     {0, 0, 0, 128, LIMIT_OPTION, 128},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct facts facts = node_of_64_gib(cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
        assert_limit(limit_choose(&facts, &(struct outcome){0}, 0), cases[i][4], cases[i][5]);
    }
}

TEST(a_kill_is_the_cgroups_only_if_its_counters_say_so)
{
    struct facts facts = node_of_64_gib(8, 0, 8, 0);
    struct kill kill = {.cgroup = facts.cgroup, .reading.used_bytes = 8 * GIB};
    struct outcome outcome = {.kill = &kill};
    assert_limit(limit_choose(&facts, &outcome, 0), LIMIT_NODE, 64);
    kill.record.limit_hit = 1;
    assert_limit(limit_choose(&facts, &outcome, 0), LIMIT_CGROUP_V2, 8);
    assert_limit(limit_choose(&facts, &outcome, 4 * GIB), LIMIT_OPTION, 4);
    assert_limit(limit_choose(&facts, &outcome, 16 * GIB), LIMIT_CGROUP_V2, 8);
}

TEST(a_refusal_is_an_rlimits_only_if_the_request_would_have_passed_it)
{
    static const uint64_t cases[][5] = {
        /* size, ulimit -v, ulimit -d, with 3 GiB of address space and 1 GiB of data in use */
        {2, 4, 0, LIMIT_RLIMIT_AS, 4},
        {2, 0, 2, LIMIT_RLIMIT_DATA, 2},
        {4, 6, 2, LIMIT_RLIMIT_DATA, 2},
        {2, 40, 0, LIMIT_CGROUP_V2, 8},
    };
    struct facts facts = node_of_64_gib(8, 0, 8, 0);
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct process process = {.refusal = {.size = cases[i][0] * GIB,
                                              .address_bytes = 3 * GIB,
                                              .data_bytes = GIB,
                                              .address_limit_bytes = cases[i][1] * GIB,
                                              .data_limit_bytes = cases[i][2] * GIB}};
        assert_limit(limit_choose(&facts, &(struct outcome){.refused = &process}, 0), cases[i][3], cases[i][4]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_holds_where_none_was_hit),
        cmocka_unit_test(a_kill_is_the_cgroups_only_if_its_counters_say_so),
        cmocka_unit_test(a_refusal_is_an_rlimits_only_if_the_request_would_have_passed_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
