/* The hooks' sampler with the recorder's weights: the estimate of each site's bytes must have no bias. */
#include <math.h>

#include "hooks/track/sampler.h"
#include "recorder/ingest/space.h"
#include "unit.h"

/* Allocates the sizes in turn, as a loop with several call sites does, and holds each estimate against the truth. */
static void assert_unbiased_between(uint64_t gap_bytes, uint64_t widest_bytes, const uint64_t *sizes, size_t count,
                                    uint64_t rounds)
{
    struct space space = {.sample_bytes = gap_bytes};
    double estimates[8] = {0};
    thread = (struct thread_state){.random = hash_pair(gap_bytes, sizes[0]) | 1};
    for (uint64_t round = 0; round < rounds; round++)
        for (size_t site = 0; site < count; site++)
            if (!sampler_skips(sizes[site]) && (sizes[site] >= EXACT_BLOCK_BYTES ||
                                                sampler_takes(sizes[site], round / 10 % 2 ? widest_bytes : gap_bytes)))
                estimates[site] += space_sample_weight(&space, sizes[site], thread.last_gap_bytes);
    for (size_t site = 0; site < count; site++) {
        double estimate = estimates[site];
        double deviation = sqrt((double)rounds * (space_sample_weight(&space, sizes[site], widest_bytes) - 1));
        if (fabs(estimate - (double)rounds) > 4 * deviation || deviation > 0.05 * (double)rounds)
            fail_msg("%.0f blocks of %zu bytes are estimated, of %zu", estimate, (size_t)sizes[site], (size_t)rounds);
    }
}

static void assert_unbiased(uint64_t gap_bytes, const uint64_t *sizes, size_t count, uint64_t rounds)
{
    assert_unbiased_between(gap_bytes, gap_bytes, sizes, count, rounds);
}

TEST(a_gap_that_changes_all_the_time)
{
    assert_unbiased_between(DEFAULT_SAMPLE_BYTES, WIDEST_SAMPLE_BYTES, (uint64_t[]){20 * KIB, 300 * KIB}, 2, 2000000);
}

TEST(one_size_at_a_time)
{
    for (uint64_t size = 256; size < EXACT_BLOCK_BYTES; size = size * 3 + 1)
        assert_unbiased(DEFAULT_SAMPLE_BYTES, &size, 1, 10000 + 10 * GIB / size / 4);
    assert_unbiased(DEFAULT_SAMPLE_BYTES, (uint64_t[]){EXACT_BLOCK_BYTES - 1}, 1, 200000);
}

TEST(a_loop_whose_period_is_the_gap)
{
    assert_unbiased(DEFAULT_SAMPLE_BYTES, (uint64_t[]){256 * KIB, 192 * KIB, 60 * KIB, 4 * KIB}, 4, 400000);
}

TEST(small_blocks_between_large_ones)
{
    assert_unbiased(DEFAULT_SAMPLE_BYTES, (uint64_t[]){8 * KIB, 64 * MIB, 900 * KIB, MIB}, 4, 400000);
}

TEST(other_gaps)
{
    assert_unbiased(4 * KIB, (uint64_t[]){16, 1000, 6000}, 3, 400000);
    assert_unbiased(16 * MIB, (uint64_t[]){100 * KIB, 900 * KIB}, 2, 2000000);
    assert_unbiased(0, (uint64_t[]){1, 64}, 2, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_that_changes_all_the_time),
        cmocka_unit_test(one_size_at_a_time),
        cmocka_unit_test(a_loop_whose_period_is_the_gap),
        cmocka_unit_test(small_blocks_between_large_ones),
        cmocka_unit_test(other_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
