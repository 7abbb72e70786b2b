#include "ledger/from_snapshot.h"
#include "unit.h"

enum { BLOCKS = 1, SAMPLES, POOL };
enum { PARENT = 1, CHILD, SECOND_CHILD };

struct row {
    uint64_t process, site, private_mib, shared_mib, requested_mib;
};

static void take(struct replay *replay, enum record_type type, const void *fields)
{
    static uint8_t bytes[MAX_RECORD_BYTES];
    static struct record record;
    const uint8_t *cursor = bytes, *end = bytes + record_encode(bytes, type, fields);
    assert_int_equal(record_decode(&cursor, end, &record), DECODE_OK);
    replay_take(replay, &record);
}

/* The parent allocated everything. A block of `late_mib` comes after the snapshot. */
static struct ledger ledger_of(const struct row *rows, size_t count, uint64_t used_mib, uint64_t late_mib)
{
    struct catalog catalog = catalog_new(0);
    vector_push(&catalog.sites, (struct site){.role = ROLE_BLOCK, .label = "blocks"});
    vector_push(&catalog.sites, (struct site){.role = ROLE_SAMPLED, .label = "samples"});
    vector_push(&catalog.sites, (struct site){.role = ROLE_POOL});
    struct limit limit = {.source = LIMIT_NODE, .bytes = GIB};
    struct replay replay = replay_new(&catalog, &limit);
    for (uint64_t id = PARENT; id <= SECOND_CHILD; id++)
        take(&replay, RECORD_PROCESS, &(struct process_record){.id = id, .pid = id, .sample_bytes = 512 * KIB});
    for (const struct row *row = rows; row < rows + count; row++)
        take(&replay, RECORD_HOLDING,
             &(struct holding_record){.process = row->process,
                                      .site = row->site,
                                      .origin = PARENT,
                                      .private_bytes = row->private_mib * MIB,
                                      .shared_bytes = row->shared_mib * MIB,
                                      .requested_bytes = row->requested_mib * MIB,
                                      .blocks = 1});
    take(&replay, RECORD_READING, &(struct reading_record){.own_bytes = used_mib * MIB});
    take(&replay, RECORD_SNAPSHOT, &(struct snapshot_record){0});
    if (late_mib)
        take(&replay, RECORD_BLOCK,
             &(struct block_record){.id = 1, .process = PARENT, .site = BLOCKS, .size = late_mib * MIB});
    struct ledger ledger = ledger_with_changes(&replay, UINT64_MAX);
    replay_free(&replay);
    catalog_free(&catalog);
    return ledger;
}

TEST(each_page_counts_once)
{
    static const struct {
        struct row rows[3];
        uint64_t used_mib, heap_mib, copies_mib, free_mib, unexplained_mib;
    } cases[] = {
        {{{PARENT, BLOCKS, 30, 0, 100}}, 30, 30, 0, 0, 0},  /* in RAM, and not as asked for */
        {{{PARENT, BLOCKS, 30, 0, 100}}, 45, 30, 0, 0, 15}, /* a gap is nobody's */
        {{{PARENT, BLOCKS, 0, 100, 100}, {CHILD, BLOCKS, 0, 100, 100}, {SECOND_CHILD, BLOCKS, 0, 100, 100}},
         100,
         100,
         0,
         0,
         0},
        {{{PARENT, BLOCKS, 40, 60, 100}, {CHILD, BLOCKS, 40, 60, 100}}, 140, 100, 40, 0, 0},
        {{{PARENT, BLOCKS, 0, 0, 100}, {CHILD, BLOCKS, 70, 0, 100}}, 70, 70, 0, 0, 0}, /* nothing there to copy */
        {{{PARENT, POOL, 200, 0, 0}, {PARENT, SAMPLES, 210, 0, 210}}, 200, 200, 0, 0, 0},
        {{{PARENT, POOL, 200, 0, 0}, {PARENT, SAMPLES, 20, 0, 20}}, 200, 20, 0, 180, 0},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct ledger ledger = ledger_of(cases[i].rows, LENGTH_OF(cases[i].rows), cases[i].used_mib, 0);
        assert_int_equal(ledger_kind_bytes(&ledger, KIND_HEAP), cases[i].heap_mib * MIB);
        assert_int_equal(ledger_kind_bytes(&ledger, KIND_COPY_ON_WRITE), cases[i].copies_mib * MIB);
        assert_int_equal(ledger_kind_bytes(&ledger, KIND_ALLOCATOR_FREE), cases[i].free_mib * MIB);
        assert_int_equal(ledger.unexplained_bytes, cases[i].unexplained_mib * MIB);
        assert_int_equal(holders_resident_bytes(&ledger.rows), holders_resident_bytes(&ledger.shares));
        ledger_free(&ledger);
    }
}

TEST(a_block_after_the_snapshot_has_room_and_nothing_in_ram)
{
    struct ledger ledger = ledger_of(&(struct row){PARENT, BLOCKS, 30, 0, 40}, 1, 30, 200);
    assert_int_equal(ledger.rows.count, 1);
    assert_int_equal(ledger.rows.items->resident_bytes, 30 * MIB);
    assert_int_equal(ledger.rows.items->requested_bytes, 240 * MIB);
    assert_int_equal(ledger.rows.items->room_bytes, 210 * MIB);
    ledger_free(&ledger);
}

TEST(a_row_counts_the_processes_that_have_a_like_part)
{
    struct ledger ledger = {.bytes = 181 * MIB};
    static const uint64_t parts_mib[] = {80, 100, 1};
    for (size_t i = 0; i < LENGTH_OF(parts_mib); i++)
        vector_push(&ledger.shares,
                    (struct holder){.name = "table", .pid = i + 1, .resident_bytes = parts_mib[i] * MIB});
    ledger_settle(&ledger);
    assert_int_equal(ledger.rows.items->processes, 2);
    assert_int_equal(ledger.rows.items->pid, 2);
    assert_int_equal(ledger.rows.items->largest_bytes, 100 * MIB);
    ledger_free(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_page_counts_once),
        cmocka_unit_test(a_block_after_the_snapshot_has_room_and_nothing_in_ram),
        cmocka_unit_test(a_row_counts_the_processes_that_have_a_like_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
