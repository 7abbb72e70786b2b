#include "ledger/portions.h"
#include "unit.h"

static uint64_t bytes_of(const struct portions *portions, uint64_t line)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < portions->count; i++)
        bytes += portions->items[i].line_key == line ? portions->items[i].bytes : 0;
    return bytes;
}

static void set(struct portions *portions, uint64_t line, uint64_t bytes)
{
    portions_update(portions, (struct portion){.line_key = line, .stack_id = line, .bytes = bytes});
}

TEST(temporaries_do_not_wear_away_an_earlier_load)
{
    struct portions portions = {0};
    set(&portions, 1, 300);
    for (unsigned round = 0; round < 50; round++) {
        set(&portions, 2, 400);
        set(&portions, 3, 300);
    }
    set(&portions, 2, 350);
    assert_int_equal(bytes_of(&portions, 1), 300);
    assert_int_equal(bytes_of(&portions, 2), 50);
    assert_int_equal(bytes_of(&portions, 3), 0);
}

TEST(lines_that_take_turns_keep_their_sums)
{
    struct portions portions = {0};
    for (uint64_t round = 1; round <= 99; round++)
        set(&portions, round % 3 + 1, 10 * round);
    for (uint64_t line = 1; line <= 3; line++)
        assert_int_equal(bytes_of(&portions, line), 330);
}

TEST(of_too_many_lines_the_small_ones_lose_theirs)
{
    struct portions portions = {0};
    set(&portions, 1, 1000);
    for (uint64_t line = 2; line < 100; line++)
        set(&portions, line, 1000 + line);
    assert_int_equal(portions.count, MOST_PORTIONS);
    assert_int_equal(bytes_of(&portions, 1), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(temporaries_do_not_wear_away_an_earlier_load),
                                       cmocka_unit_test(lines_that_take_turns_keep_their_sums),
                                       cmocka_unit_test(of_too_many_lines_the_small_ones_lose_theirs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
