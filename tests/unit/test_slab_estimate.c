#include "recorder/linux/slab_estimate.h"
#include "unit.h"

/* Returns the MiB that can be dropped. */
static uint64_t step(struct slab_estimate *estimate, uint64_t kernel_mib, uint64_t node_mib, uint64_t names)
{
    slab_estimate_update(estimate, kernel_mib * MIB, (struct node_slab){node_mib * MIB, names}, SECOND_NS);
    return estimate->droppable_bytes / MIB;
}

TEST(what_rises_with_the_nodes_cache_is_cache_and_the_rest_is_use)
{
    struct slab_estimate estimate = {0};
    assert_int_equal(step(&estimate, 2, 900, 5000), 0);
    assert_int_equal(step(&estimate, 102, 1000, 5000), 100);
    assert_int_equal(step(&estimate, 152, 1000, 5000), 100); /* pipes fill */
    assert_int_equal(step(&estimate, 92, 940, 5000), 40);    /* the limit presses the cache out */
    assert_int_equal(step(&estimate, 42, 940, 5000), 40);    /* the pipes close */
}

TEST(names_that_fill_holes_are_cache_too)
{
    struct slab_estimate estimate = {0};
    step(&estimate, 2, 900, 5000);
    assert_int_equal(step(&estimate, 52, 900, 55000), 50);
}

TEST(another_jobs_cache_is_not_this_ones)
{
    struct slab_estimate estimate = {0};
    step(&estimate, 2, 900, 5000);
    assert_int_equal(step(&estimate, 2, 5000, 900000), 0);
    assert_int_equal(step(&estimate, 200, 5000, 900000), 0);
}

TEST(a_walk_before_the_start_is_cache_and_no_more_than_there_is)
{
    struct slab_estimate estimate = {0};
    assert_in_range(step(&estimate, 300, 900, 0), 290, 300);
    assert_int_equal(step(&estimate, 20, 900, 0), 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_rises_with_the_nodes_cache_is_cache_and_the_rest_is_use),
        cmocka_unit_test(names_that_fill_holes_are_cache_too),
        cmocka_unit_test(another_jobs_cache_is_not_this_ones),
        cmocka_unit_test(a_walk_before_the_start_is_cache_and_no_more_than_there_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
