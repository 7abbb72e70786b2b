#include "random.h"
#include "recorder/ingest/samples.h"
#include "unit.h"

enum { PROCESSES = 4, ADDRESSES = 500, STEPS = 40000 };

static void assert_same(const struct samples *samples, const uint32_t sizes[ADDRESSES])
{
    size_t count = 0, seen = 0;
    for (uint64_t address = 1; address < ADDRESSES; address++) {
        const struct sample *sample = samples_find(samples, address);
        assert_int_equal(sample ? sample->size : 0, sizes[address]);
        count += sample != NULL;
    }
    SAMPLES_FOR_EACH (at, samples) {
        assert_int_equal(at.sample->size, sizes[table_key(at.sample)]);
        seen++;
    }
    assert_int_equal(seen, count);
    assert_int_equal(samples_count(samples), count);
}

TEST(a_family_agrees_with_arrays_that_are_copied_at_each_fork)
{
    static uint32_t sizes[PROCESSES][ADDRESSES];
    struct samples family[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++)
        family[i] = samples_new();
    for (uint32_t step = 1; step <= STEPS; step++) {
        uint64_t one = random_below(PROCESSES), other = (one + 1) % PROCESSES,
                 address = 1 + random_below(ADDRESSES - 1);
        struct sample *sample = samples_find(&family[one], address);
        if (!random_below(100)) {
            samples_free(&family[other]);
            family[other] = samples_share(&family[one]);
            memcpy(sizes[other], sizes[one], sizeof sizes[one]);
            for (size_t i = 0; i < PROCESSES; i++)
                assert_same(&family[i], sizes[i]);
        } else if (sample && random_below(2)) {
            samples_remove(&family[one], sample);
            sizes[one][address] = 0;
        } else {
            samples_put(&family[one], address, &(struct sample){.size = sizes[one][address] = step});
        }
    }
    for (size_t i = 0; i < PROCESSES; i++)
        samples_free(&family[i]);
}

TEST(the_children_of_a_large_parent_have_nothing_of_their_own)
{
    struct samples parent = samples_new();
    for (uint64_t address = 1; address <= 10000; address++)
        samples_put(&parent, address, &(struct sample){.size = 1});
    struct samples first = samples_share(&parent), second = samples_share(&parent);
    assert_ptr_equal(samples_find(&first, 77), samples_find(&second, 77));
    assert_int_equal(first.own.capacity + second.own.capacity + parent.own.capacity, 0);
    samples_free(&parent);
    samples_free(&first);
    samples_free(&second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_family_agrees_with_arrays_that_are_copied_at_each_fork),
        cmocka_unit_test(the_children_of_a_large_parent_have_nothing_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
