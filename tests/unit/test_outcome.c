#include <signal.h>

#include "run/outcome.h"
#include "unit.h"

enum { COMMAND = PROCESS_TRACED | PROCESS_COMMAND, WORKER = PROCESS_TRACED };

static struct process ended(uint64_t flags, uint64_t mib, uint64_t end_s, uint64_t exit_code, uint64_t signal)
{
    return (struct process){.flags = flags,
                            .anonymous_bytes = mib * MIB,
                            .peak_bytes = mib * MIB,
                            .end_us = end_s * SECOND_US,
                            .exit_code = exit_code,
                            .signal = signal,
                            .has_ended = true,
                            .has_status = true};
}

static struct kill kill_at(uint64_t time_s)
{
    return (struct kill){
        .record = {.kills = 1, .limit_hit = 1}, .mark.time_us = time_s * SECOND_US, .reading.used_bytes = 500 * MIB};
}

TEST(the_commands_end_decides_without_a_kill)
{
    static const uint64_t cases[][3] = {
        {0, 0, OUTCOME_COMPLETED}, {1, 0, OUTCOME_FAILED}, {137, 0, OUTCOME_FAILED}, {0, SIGKILL, OUTCOME_SIGNALED}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct process processes[] = {ended(COMMAND, 100, 10, cases[i][0], cases[i][1]), ended(WORKER, 1, 2, 1, 0)};
        assert_int_equal(outcome_find(&(struct facts){.processes = LEND(processes)}).kind, cases[i][2]);
    }
}

TEST(a_command_without_an_end_runs_only_while_the_trace_grows)
{
    struct process processes[] = {{.flags = COMMAND}};
    struct facts facts = {.processes = LEND(processes)};
    assert_int_equal(outcome_find(&facts).kind, OUTCOME_UNKNOWN);
    assert_false(outcome_find(&facts).is_running);
    facts.is_growing = true;
    assert_true(outcome_find(&facts).is_running);
}

TEST(the_victim_is_the_largest_that_died_of_sigkill_then)
{
    struct process processes[] = {ended(COMMAND, 300, 20, 0, 0), ended(WORKER, 50, 10, 0, SIGKILL),
                                  ended(WORKER, 120, 10, 0, SIGKILL), ended(WORKER, 400, 5, 0, SIGKILL)};
    struct kill kills[] = {kill_at(10)};
    struct outcome outcome = outcome_find(&(struct facts){.processes = LEND(processes), .kills = LEND(kills)});
    assert_int_equal(outcome.kind, OUTCOME_OOM_KILLED);
    assert_ptr_equal(outcome.victim, &processes[2]);
    assert_int_equal(outcome.victim_count, 1);
}

TEST(the_kill_of_an_outsider_is_not_the_jobs)
{
    struct process processes[] = {ended(COMMAND, 30, 20, 0, 0), ended(PROCESS_OUTSIDER, 400, 10, 0, SIGKILL)};
    struct kill kills[] = {kill_at(10)};
    struct outcome outcome = outcome_find(&(struct facts){.processes = LEND(processes), .kills = LEND(kills)});
    assert_int_equal(outcome.kind, OUTCOME_COMPLETED);
    assert_ptr_equal(outcome.outside_victim, &processes[1]);
}

TEST(a_refusal_counts_if_the_failure_follows_from_it)
{
    static const struct {
        uint64_t refused_mib, end_s, signal;
        enum outcome_kind kind;
    } cases[] = {
        {500, 11, SIGABRT, OUTCOME_ALLOCATION_FAILED},
        {500, 100, SIGABRT, OUTCOME_SIGNALED},
        {500, 11, SIGTERM, OUTCOME_SIGNALED},
        {2, 10, SIGSEGV, OUTCOME_ALLOCATION_FAILED},
        {2, 15, SIGSEGV, OUTCOME_SIGNALED},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct process processes[] = {ended(COMMAND, 100, cases[i].end_s, 0, cases[i].signal)};
        processes->has_refusal = true;
        processes->refusal = (struct refusal_record){.time_us = 10 * SECOND_US, .size = cases[i].refused_mib * MIB};
        assert_int_equal(outcome_find(&(struct facts){.processes = LEND(processes)}).kind, cases[i].kind);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_commands_end_decides_without_a_kill),
        cmocka_unit_test(a_command_without_an_end_runs_only_while_the_trace_grows),
        cmocka_unit_test(the_victim_is_the_largest_that_died_of_sigkill_then),
        cmocka_unit_test(the_kill_of_an_outsider_is_not_the_jobs),
        cmocka_unit_test(a_refusal_counts_if_the_failure_follows_from_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
