#include "random.h"
#include "recorder/ingest/range_map.h"
#include "unit.h"

enum { ADDRESSES = 400, STEPS = 20000 };

/* The model: each address's block, or 0. A block's number is its site, and its id. */
struct model {
    uint32_t owners[ADDRESSES];
    unsigned ids_seen[STEPS + 1];
};

static size_t bytes_of(const struct model *model, uint32_t block)
{
    size_t count = 0;
    for (size_t address = 0; address < ADDRESSES; address++)
        count += model->owners[address] == block;
    return count;
}

static void take_out(const struct range *range, void *context)
{
    struct model *model = context;
    assert_true(range->start < range->end);
    for (uint64_t address = range->start; address < range->end; address++) {
        assert_int_equal(model->owners[address], range->block.site);
        model->owners[address] = 0;
    }
    model->ids_seen[range->block.id]++;
}

static void assert_same(const struct range_map *map, const struct model *model)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct range *range = range_map_next(map, address);
        assert_int_equal(range && range->start <= address ? range->block.site : 0, model->owners[address]);
    }
    size_t count = 0;
    RANGE_MAP_FOR_EACH (range, map)
        count++;
    assert_int_equal(count, map->count);
}

TEST(a_map_agrees_with_an_array_and_reports_each_id_once)
{
    static struct model model;
    static bool was_added[STEPS + 1];
    struct range_map map = {0};
    for (uint32_t block = 1; block <= STEPS; block++) {
        uint64_t start = random_below(ADDRESSES), end = min_u64(start + random_below(block % 16 ? 12 : 120), ADDRESSES);
        range_map_remove(&map, start, end, take_out, &model);
        was_added[block] = start < end && random_below(3);
        for (uint64_t address = start; address < end; address++) {
            assert_int_equal(model.owners[address], 0);
            model.owners[address] = was_added[block] ? block : 0;
        }
        if (was_added[block])
            range_map_insert(&map, &(struct range){start, end, .block = {.id = block, .site = block}});
        assert_same(&map, &model);
    }

    range_map_remove(&map, 0, UINT64_MAX, take_out, &model);
    assert_null(map.root);
    assert_int_equal(bytes_of(&model, 0), ADDRESSES);
    for (uint32_t block = 1; block <= STEPS; block++)
        assert_int_equal(model.ids_seen[block], was_added[block]);
}

TEST(copies_of_a_map_change_apart)
{
    enum { MAPS = 4 };
    static struct model models[MAPS];
    struct range_map maps[MAPS] = {0};
    for (uint32_t block = 1; block <= STEPS / MAPS; block++) {
        size_t one = random_below(MAPS), other = (one + 1 + random_below(MAPS - 1)) % MAPS;
        if (random_below(20) == 0) {
            range_map_free(&maps[one]);
            maps[one] = range_map_copy(&maps[other]);
            models[one] = models[other];
        }
        uint64_t start = random_below(ADDRESSES), end = min_u64(start + 1 + random_below(12), ADDRESSES);
        range_map_remove(&maps[one], start, end, take_out, &models[one]);
        range_map_insert(&maps[one], &(struct range){start, end, .block.site = block});
        for (uint64_t address = start; address < end; address++)
            models[one].owners[address] = block;
        for (size_t i = 0; i < MAPS; i++)
            assert_same(&maps[i], &models[i]);
    }
    for (size_t i = 0; i < MAPS; i++)
        range_map_free(&maps[i]);
}

static void count_visit(struct range *range, void *context)
{
    (void)range;
    ++*(size_t *)context;
}

TEST(a_visit_finds_just_the_new_ranges_in_its_span)
{
    struct range_map map = {0};
    for (uint64_t time_us = 1; time_us <= STEPS; time_us++) {
        uint64_t start = random_below(ADDRESSES), end = start + 1 + random_below(6);
        range_map_remove(&map, start, end, NULL, NULL);
        range_map_insert(&map, &(struct range){start, end, .block.born_us = time_us});
        size_t visited = 0, expected = 0;
        struct range_query query = {random_below(ADDRESSES / 2),
                                    ADDRESSES / 2 + random_below(ADDRESSES / 2),
                                    excess(time_us, random_below(100)),
                                    count_visit,
                                    &visited,
                                    NULL};
        range_map_visit(&map, &query);
        RANGE_MAP_FOR_EACH (range, &map)
            expected += range->end > query.start && range->start < query.end && range->block.born_us >= query.since_us;
        assert_int_equal(visited, expected);
    }
    range_map_free(&map);
}

struct tally {
    const struct range_map *map;
    uint64_t visited, in_runs, bytes;
};

static void tally_range(struct range *range, void *context)
{
    struct tally *tally = context;
    tally->visited++;
    tally->bytes += range->end - range->start;
}

static bool tally_run(const struct range_run *run, void *context)
{
    struct tally *tally = context;
    const struct range *range = range_map_next(tally->map, run->start), *last = range;
    for (uint64_t i = 0; i < run->root->count; i++, last = range, range = range_map_next(tally->map, range->end)) {
        assert_ptr_equal(range_run_at(run, i), range);
        assert_int_equal(range->block.site, last->block.site);
        assert_true(range == last || range->start - last->end < RUN_GAP_BYTES);
    }
    assert_int_equal(last->end, run->end);
    tally->in_runs += run->root->count;
    tally->bytes += run->root->bytes;
    return true;
}

TEST(runs_stand_for_most_of_the_like_ranges_as_the_map_changes)
{
    enum { BLOCKS = 20000, CHANGES = 30 };
    struct range_map map = {0};
    for (uint64_t n = 0; n < BLOCKS; n++)
        range_map_insert(&map, &(struct range){n * MIB, (n + 1) * MIB - 16, .block.site = 1});
    for (size_t change = 0; change < CHANGES; change++) {
        uint64_t start = random_below(BLOCKS * MIB), end = start + 1 + random_below(change % 2 ? 3 * MIB : KIB),
                 bytes = 0;
        range_map_remove(&map, start, end, NULL, NULL);
        if (change % 3 == 0)
            range_map_insert(&map, &(struct range){start, end, .block.site = 2});
        struct tally tally = {.map = &map};
        range_map_visit(&map, &(struct range_query){0, UINT64_MAX, 0, tally_range, &tally, tally_run});
        RANGE_MAP_FOR_EACH (range, &map)
            bytes += range->end - range->start;
        assert_int_equal(tally.visited + tally.in_runs, map.count);
        assert_int_equal(tally.bytes, bytes);
        assert_true(tally.in_runs > BLOCKS / 2);
    }
    range_map_free(&map);
}

static size_t depth_of(const struct range *node)
{
    return node ? 1 + max_u64(depth_of(node->left), depth_of(node->right)) : 0;
}

TEST(ranges_added_in_order_make_a_shallow_tree)
{
    struct range_map map = {0};
    for (uint64_t n = 0; n < 100000; n++)
        range_map_insert(&map, &(struct range){.start = n, .end = n + 1});
    assert_in_range(depth_of(map.root), 17, 60);
    range_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array_and_reports_each_id_once),
        cmocka_unit_test(copies_of_a_map_change_apart),
        cmocka_unit_test(a_visit_finds_just_the_new_ranges_in_its_span),
        cmocka_unit_test(runs_stand_for_most_of_the_like_ranges_as_the_map_changes),
        cmocka_unit_test(ranges_added_in_order_make_a_shallow_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
