#include "base/intern.h"
#include "explain/last_step.h"
#include "unit.h"

enum { MOST_SNAPSHOTS = 6, MOST_SHARES = 3, NONE = -1 };

struct size {
    uint64_t resident_mib, requested_mib, blocks;
};

/* The last line of `sizes` is the moment itself, at which only requests are new. */
struct story {
    size_t lines;
    struct size sizes[MOST_SNAPSHOTS + 1][MOST_SHARES];
    int faulting, latest; /* the share with the last page faults, and the one with the latest block */
};

static struct holder share_of(int number, struct size size)
{
    return (struct holder){KIND_HEAP,
                           .name = intern_format("%d", number),
                           .resident_bytes = size.resident_mib * MIB,
                           .raw_bytes = size.resident_mib * MIB,
                           .requested_bytes = size.requested_mib * MIB,
                           .room_bytes = (size.requested_mib - size.resident_mib) * MIB,
                           .blocks = size.blocks,
                           .pid = 1};
}

static uint64_t key_of(int number)
{
    struct holder share = share_of(number, (struct size){0});
    return share_key(&share);
}

static struct last_step step_of(const struct story *story)
{
    struct last_step step = {.newest_blocks = TABLE_OF(struct block_record),
                             .latest_by_pid = TABLE_OF(struct latest_block)};
    for (size_t line = 0; line < story->lines; line++) {
        struct ledger *ledger = line + 1 < story->lines ? &step.history[step.count++] : &step.ledger;
        ledger->time_us = (line + 1) * SECOND_US;
        for (int number = 0; number < MOST_SHARES; number++) {
            struct size size = story->sizes[line][number];
            if (size.requested_mib)
                vector_push(&ledger->shares, share_of(number, size));
            if (size.requested_mib > (line ? story->sizes[line - 1][number].requested_mib : 0))
                *(struct block_record *)table_at(&step.newest_blocks, key_of(number)) =
                    (struct block_record){.time_us = ledger->time_us - 2 + (number == story->latest),
                                          .size = size.requested_mib * MIB / size.blocks};
        }
        ledger->bytes = holders_resident_bytes(&ledger->shares);
    }
    if (story->latest != NONE)
        *(struct latest_block *)table_at(&step.latest_by_pid, hash_pair(1, 0) | 1) =
            (struct latest_block){step.ledger.time_us - 1, key_of(story->latest)};
    if (story->faulting != NONE)
        vector_push(&step.writers, (struct writer){key_of(story->faulting), 100, step.ledger.time_us, NULL});
    return step;
}

/* Takes a step of 100 MiB. Returns what the expected share got of it, in MiB. */
static uint64_t expect(const struct story *story, int number, enum certainty certainty)
{
    struct last_step step = step_of(story);
    struct grower grower = last_step_extend(&step, step.ledger.bytes + 100 * MIB);
    assert_true(grower.is_found);
    assert_int_equal(grower.key, key_of(number));
    assert_int_equal(grower.certainty, certainty);
    uint64_t bytes = holders_find(&step.ledger.shares, share_key, grower.key)->inferred_bytes;
    last_step_forget(&step);
    ledger_free(&step.ledger);
    table_free(&step.newest_blocks);
    table_free(&step.latest_by_pid);
    vector_free(&step.writers);
    return (bytes + MIB / 2) / MIB;
}

TEST(a_block_that_was_filling_takes_the_step_and_an_idle_reserve_none)
{
    struct story story = {
        3, {{{0, 8000, 1}, {10, 400, 1}}, {{0, 8000, 1}, {50, 400, 1}}, {{0, 8000, 1}, {50, 400, 1}}}, NONE, NONE};
    assert_int_equal(expect(&story, 1, CERTAINTY_MEASURED), 100);
}

TEST(a_new_request_outweighs_an_earlier_rise)
{
    struct story story = {3, {{{10, 400, 1}}, {{50, 400, 1}}, {{50, 400, 1}, {0, 500, 1}}}, NONE, 1};
    assert_int_equal(expect(&story, 1, CERTAINTY_INFERRED), 100);
}

TEST(a_run_of_barely_written_blocks_takes_little_of_a_step)
{
    struct story story = {
        3, {{{100, 25000, 25000}}, {{200, 50000, 50000}}, {{200, 55000, 55000}, {0, 2000, 1}}}, NONE, 1};
    assert_int_equal(expect(&story, 1, CERTAINTY_INFERRED), 80);
}

TEST(of_two_new_blocks_the_earlier_was_filled_first)
{
    struct story story = {2, {{{50, 50, 1}}, {{50, 50, 1}, {0, 90, 1}, {0, 40, 1}}}, NONE, 2};
    assert_int_equal(expect(&story, 2, CERTAINTY_INFERRED), 10);
}

TEST(holders_that_grow_together_share_the_step)
{
    struct story story = {
        3, {{{10, 900, 1}, {10, 900, 1}}, {{40, 900, 1}, {20, 900, 1}}, {{40, 900, 1}, {20, 900, 1}}}, NONE, NONE};
    assert_in_range(expect(&story, 0, CERTAINTY_MEASURED), 74, 77);
}

TEST(a_block_that_has_begun_to_fill_came_after_what_grew_beside_it)
{
    struct story story = {
        3, {{{10, 900, 1}}, {{210, 900, 1}, {40, 300, 1}}, {{210, 900, 1}, {40, 300, 1}}}, NONE, NONE};
    assert_in_range(expect(&story, 1, CERTAINTY_MEASURED), 90, 100);
}

TEST(so_did_one_that_the_snapshot_found_still_empty)
{
    struct story story = {3, {{{10, 900, 1}}, {{210, 900, 1}, {0, 300, 1}}, {{210, 900, 1}, {0, 300, 1}}}, NONE, NONE};
    assert_in_range(expect(&story, 1, CERTAINTY_INFERRED), 90, 100);
}

static struct story sawtooth(int faulting)
{
    struct size grid = {0, 600, 1}, tiles = {140, 10000, 10000};
    return (struct story){7,
                          {{grid, tiles},
                           {grid, tiles, {100, 900, 1}},
                           {grid, tiles, {300, 900, 1}},
                           {grid, tiles, {500, 900, 1}},
                           {grid, tiles, {700, 900, 1}},
                           {grid, tiles, {900, 900, 1}},
                           {grid, tiles}},
                          faulting,
                          NONE};
}

TEST(with_only_stale_signs_the_answer_is_called_a_guess)
{
    struct story story = sawtooth(NONE);
    expect(&story, 0, CERTAINTY_GUESS);
}

TEST(page_faults_settle_that)
{
    struct story story = sawtooth(1);
    assert_int_equal(expect(&story, 1, CERTAINTY_MEASURED), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_was_filling_takes_the_step_and_an_idle_reserve_none),
        cmocka_unit_test(a_new_request_outweighs_an_earlier_rise),
        cmocka_unit_test(a_run_of_barely_written_blocks_takes_little_of_a_step),
        cmocka_unit_test(of_two_new_blocks_the_earlier_was_filled_first),
        cmocka_unit_test(holders_that_grow_together_share_the_step),
        cmocka_unit_test(a_block_that_has_begun_to_fill_came_after_what_grew_beside_it),
        cmocka_unit_test(so_did_one_that_the_snapshot_found_still_empty),
        cmocka_unit_test(with_only_stale_signs_the_answer_is_called_a_guess),
        cmocka_unit_test(page_faults_settle_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
