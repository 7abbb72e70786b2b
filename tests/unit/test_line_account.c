#include "recorder/outside/line_account.h"
#include "unit.h"

enum { UNCAUGHT, LEAK, TEMPORARY, ROUNDS = 200 };

struct job {
    struct line_account account;
    uint64_t bytes;
};

static void change(struct job *job, int64_t mebibytes, uint32_t stack)
{
    uint64_t before_bytes = job->bytes;
    job->bytes += (uint64_t)mebibytes * MIB;
    line_account_note(&job->account, before_bytes, job->bytes, stack);
}

static uint64_t mebibytes_of(struct job *job, uint32_t stack)
{
    struct table sums = TABLE_OF(uint64_t);
    change(job, 0, UNCAUGHT);
    line_account_sum(&job->account, &sums);
    uint64_t bytes = *(uint64_t *)table_at(&sums, stack);
    table_free(&sums);
    return bytes / MIB;
}

TEST(a_rise_that_was_not_caught_is_of_the_line_with_its_size)
{
    struct job job = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(&job, 2, round % 10 ? UNCAUGHT : LEAK);
        change(&job, 0, UNCAUGHT);
    }
    change(&job, 30, UNCAUGHT);
    assert_int_equal(mebibytes_of(&job, LEAK), 2 * ROUNDS);
}

TEST(a_rise_that_was_caught_in_part_does_not_end_that)
{
    struct job job = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(&job, round == 1 ? 1 : 4, round < 2 ? LEAK : UNCAUGHT);
        change(&job, 0, UNCAUGHT);
    }
    assert_int_equal(mebibytes_of(&job, LEAK), 4 * ROUNDS - 3);
}

TEST(a_temporary_that_outlives_the_leaks_line_takes_its_own_back)
{
    struct job job = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(&job, 25, TEMPORARY);
        change(&job, 0, UNCAUGHT); /* it lost its CPU */
        change(&job, 15, TEMPORARY);
        change(&job, 1, LEAK);
        change(&job, -30, UNCAUGHT);
        change(&job, -10, UNCAUGHT);
    }
    assert_int_equal(mebibytes_of(&job, LEAK), ROUNDS);
    assert_int_equal(mebibytes_of(&job, TEMPORARY), 0);
}

TEST(a_leak_that_hides_in_a_temporarys_rise_gets_no_line)
{
    struct job job = {0};
    for (int round = 0; round < ROUNDS; round++) {
        change(&job, 40, TEMPORARY);
        change(&job, 1, UNCAUGHT);
        change(&job, -40, UNCAUGHT);
    }
    assert_int_equal(mebibytes_of(&job, TEMPORARY), 0);
}

TEST(a_list_that_is_emptied_leaves_nothing)
{
    struct job job = {.bytes = 100 * MIB};
    for (int round = 0; round < ROUNDS; round++) {
        change(&job, 3, LEAK);
        change(&job, -1, UNCAUGHT);
    }
    assert_int_equal(mebibytes_of(&job, LEAK), 2 * ROUNDS);
    change(&job, -2 * ROUNDS - 50, UNCAUGHT);
    assert_int_equal(mebibytes_of(&job, LEAK), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rise_that_was_not_caught_is_of_the_line_with_its_size),
        cmocka_unit_test(a_rise_that_was_caught_in_part_does_not_end_that),
        cmocka_unit_test(a_temporary_that_outlives_the_leaks_line_takes_its_own_back),
        cmocka_unit_test(a_leak_that_hides_in_a_temporarys_rise_gets_no_line),
        cmocka_unit_test(a_list_that_is_emptied_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
