#include <pthread.h>

#include "hooks/base/live_set.h"
#include "unit.h"

enum { THREADS = 4, BLOCKS_EACH = 100000, SPACING = 4000 };

static const void *block_at(uintptr_t thread_number, uintptr_t number)
{
    return (const void *)((thread_number + 1) << 40 | number * SPACING);
}

/* Keeps every other block. Returns how many frees would have been missed. */
static void *allocate_and_free(void *context)
{
    uintptr_t own = (uintptr_t)context, missed = 0;
    for (uintptr_t number = 0; number < BLOCKS_EACH; number++) {
        missed += !live_set_add(block_at(own, number), 1024);
        if (number % 2)
            missed +=
                !live_filter_may_hold(block_at(own, number / 2)) || live_set_remove(block_at(own, number / 2)) != 1024;
    }
    return (void *)missed;
}

TEST(the_filter_misses_nothing_while_it_grows_and_seldom_errs_afterwards)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, allocate_and_free, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *missed;
        pthread_join(threads[i], &missed);
        assert_null(missed);
    }
    size_t errors = 0;
    for (uintptr_t number = BLOCKS_EACH / 2; number < BLOCKS_EACH; number++) {
        for (uintptr_t i = 0; i < THREADS; i++)
            assert_true(live_filter_may_hold(block_at(i, number)));
        errors += live_filter_may_hold((const void *)(hash_pair(number, 0) >> 20));
    }
    assert_in_range(errors, 0, BLOCKS_EACH / 2 * 2 / 100);
}

TEST(neighbours_that_come_and_go_leave_nothing_beside_a_block_that_stays)
{
    enum { NEIGHBOURS = 7, STEP = 16 };
    const char *stays = block_at(THREADS + 4, 0);
    while (*live_filter_entry(live_filter, (uintptr_t)stays))
        stays += KIB;
    live_set_add(stays, STEP);
    for (size_t i = 1; i <= NEIGHBOURS; i++) {
        live_set_add(stays + i * STEP, STEP);
        assert_true(live_filter_may_hold(stays) && live_filter_may_hold(stays + i * STEP));
        assert_int_equal(live_set_remove(stays + i * STEP), STEP);
        assert_false(live_filter_may_hold(stays + i * STEP));
    }
    assert_int_equal(live_set_remove(stays), STEP);
    assert_false(live_filter_may_hold(stays));
}

TEST(an_entry_with_more_blocks_than_it_can_count_misses_none)
{
    enum { BLOCKS = 32, STEP = 16 };
    const char *first = block_at(THREADS + 5, 0);
    for (size_t i = 0; i < BLOCKS; i++)
        live_set_add(first + i * STEP, STEP);
    for (size_t i = 0; i < BLOCKS; i++) {
        assert_true(live_filter_may_hold(first + i * STEP));
        assert_int_equal(live_set_remove(first + i * STEP), STEP);
    }
}

TEST(an_unsent_block_gets_its_size_unless_it_has_been_freed)
{
    const void *block = block_at(THREADS + 1, 1);
    assert_true(live_set_add(block, LIVE_UNSENT));
    assert_int_equal(live_set_remove(block), LIVE_UNSENT);
    assert_false(live_set_mark_sent(block, MIB));
    assert_true(live_set_add(block, LIVE_UNSENT));
    assert_true(live_set_mark_sent(block, MIB));
    assert_int_equal(live_set_remove(block), MIB);
}

TEST(a_parked_slot_is_found_by_nobody_and_outlasts_the_filter)
{
    const void *block = block_at(THREADS + 2, 1);
    live_slot *slot = live_set_add(block, LIVE_UNSENT);
    assert_true(live_slot_park(slot, block));
    assert_false(live_slot_park(slot, block));
    assert_true(live_set_add(block, MIB)); /* another thread gets the address meanwhile */
    assert_int_equal(live_set_remove(block), MIB);
    assert_int_equal(live_set_remove(block), 0);

    const struct live_filter *filter = live_filter;
    for (uintptr_t number = 0; live_filter == filter; number++)
        live_set_add(block_at(THREADS + 3, 2 + number), 1024);
    live_slot_resume(slot, block);
    assert_true(live_filter_may_hold(block));
    assert_int_equal(live_set_remove(block), LIVE_UNSENT);
    assert_false(live_slot_park(slot, block));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parked_slot_is_found_by_nobody_and_outlasts_the_filter),
        cmocka_unit_test(the_filter_misses_nothing_while_it_grows_and_seldom_errs_afterwards),
        cmocka_unit_test(neighbours_that_come_and_go_leave_nothing_beside_a_block_that_stays),
        cmocka_unit_test(an_entry_with_more_blocks_than_it_can_count_misses_none),
        cmocka_unit_test(an_unsent_block_gets_its_size_unless_it_has_been_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
