#include "ledger/heap_split.h"
#include "random.h"
#include "unit.h"

#define GAP (512 * KIB)

static void assert_split(struct heap heap, uint64_t sampled_mib, uint64_t unsampled_mib, uint64_t free_mib)
{
    struct heap_split split = heap_split(&heap);
    assert_int_equal(split.sampled_bytes, sampled_mib * MIB);
    assert_int_equal(split.unsampled_bytes, unsampled_mib * MIB);
    assert_int_equal(split.free_bytes, free_mib * MIB);
}

TEST(estimates_within_sampling_error_are_fitted_to_the_measurement)
{
    assert_split((struct heap){200 * MIB, 215 * MIB, GAP, 0, false}, 200, 0, 0);
    assert_split((struct heap){200 * MIB, 185 * MIB, GAP, 0, false}, 200, 0, 0);
    assert_split((struct heap){200 * MIB, 185 * MIB, GAP, 10 * MIB, false}, 190, 0, 10);
}

TEST(a_gap_that_sampling_cannot_explain_is_free_memory)
{
    assert_split((struct heap){200 * MIB, 20 * MIB, GAP, 0, false}, 20, 0, 180);
    assert_split((struct heap){200 * MIB, 199 * MIB, 0, 0, false}, 199, 0, 1);
}

TEST(a_few_samples_are_not_stretched)
{
    assert_split((struct heap){4 * MIB, MIB, GAP, 0, false}, 1, 3, 0);
}

TEST(with_unseen_blocks_nothing_is_called_free)
{
    assert_split((struct heap){200 * MIB, 20 * MIB, GAP, 50 * MIB, true}, 20, 180, 0);
}

TEST(unseen_mappings_are_the_heaps_as_far_as_the_samples_lack_room)
{
    struct heap heap = {200 * MIB, 400 * MIB, GAP, 0, false};
    assert_int_equal(heap_part_of_unseen(&heap, 210 * MIB), 210 * MIB);
    assert_int_equal(heap_part_of_unseen(&heap, 900 * MIB), 200 * MIB);
    heap.sampled_bytes = 215 * MIB;
    assert_int_equal(heap_part_of_unseen(&heap, 900 * MIB), 0);
}

TEST(the_parts_always_add_up)
{
    for (unsigned round = 0; round < 100000; round++) {
        struct heap heap = {random_word() >> random_below(64), random_word() >> random_below(64),
                            random_word() >> random_below(64), random_word() >> random_below(64), round % 4 == 0};
        struct heap_split split = heap_split(&heap);
        assert_true((__uint128_t)split.sampled_bytes + split.unsampled_bytes + split.free_bytes == heap.measured_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_within_sampling_error_are_fitted_to_the_measurement),
        cmocka_unit_test(a_gap_that_sampling_cannot_explain_is_free_memory),
        cmocka_unit_test(a_few_samples_are_not_stretched),
        cmocka_unit_test(with_unseen_blocks_nothing_is_called_free),
        cmocka_unit_test(unseen_mappings_are_the_heaps_as_far_as_the_samples_lack_room),
        cmocka_unit_test(the_parts_always_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
