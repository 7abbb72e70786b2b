#include "memtrace/containers.h"
#include "random.h"
#include "unit.h"

enum { KEYS = 600 };

/* The model is an array by key, with 0 for a key that is absent. */
static void assert_same(const struct table *table, const uint64_t model[KEYS])
{
    size_t expected = 0, visited = 0;
    for (uint64_t n = 0; n < KEYS; n++) {
        const uint64_t *value = table_find(table, n << 12);
        assert_int_equal(value ? *value : 0, model[n]);
        expected += model[n] != 0;
    }
    TABLE_FOR_EACH (uint64_t, value, table) {
        assert_int_equal(*value, model[table_key(value) >> 12]);
        visited++;
    }
    assert_int_equal(visited, expected);
    assert_int_equal(table->count, expected);
}

TEST(a_table_agrees_with_an_array)
{
    for (uint64_t keys = 2; keys <= KEYS; keys += 1 + keys / 4) {
        struct table table = TABLE_OF(uint64_t);
        uint64_t model[KEYS] = {0};
        for (unsigned step = 0; step < 5000; step++) {
            uint64_t n = 1 + random_below(keys - 1), *value = table_at(&table, n << 12);
            assert_int_equal(*value, model[n]);
            *value = model[n] = random_below(step < 2500 ? 4 : 2) ? random_word() | 1 : 0;
            if (!*value)
                table_remove(&table, value);
            if (step % 50 == 0)
                assert_same(&table, model);
        }
        struct table copy = table_copy(&table);
        table_clear(&table);
        assert_same(&copy, model);
        assert_same(&table, (uint64_t[KEYS]){0});
        table_free(&copy);
        table_free(&table);
    }
}

TEST(a_vector_keeps_its_items_as_it_grows)
{
    VECTOR(uint64_t) squares = {0};
    for (uint64_t n = 0; n < 1000; n++)
        vector_push(&squares, n * n);
    uint64_t n = 0;
    FOR_EACH (square, &squares) {
        assert_int_equal(*square, n * n);
        n++;
    }
    assert_int_equal(n, 1000);
    vector_free(&squares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(a_vector_keeps_its_items_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
