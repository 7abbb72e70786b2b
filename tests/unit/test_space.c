/* Events go into a space, and the pages of this very process are then given to their holders. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memtrace/pins.h"
#include "recorder/ingest/space_events.h"
#include "recorder/linux/elf_file.h"
#include "recorder/measure/attribution.h"
#include "unit.h"

enum { THREAD = 64, HANDLE = 128 };

#define ADDRESS (4 * GIB)

/* The trace is never flushed, so it has no file. */
static struct trace trace;
static struct sites sites;
static struct block_records records;
static struct processes processes;

static struct process *new_process(void)
{
    if (!processes.trace) {
        trace_start(&trace);
        sites_start(&sites, &trace);
        block_records_start(&records, &trace);
        processes_start(&processes, &sites, &records);
    }
    if (processes.first)
        process_delete(&processes, processes.first);
    struct process_record record = {.flags = PROCESS_TRACED, .sample_bytes = DEFAULT_SAMPLE_BYTES, .command = "test"};
    return process_create(&processes, getpid(), &record, 0);
}

static void apply(struct space *space, unsigned type, unsigned flags, uint64_t address, uint64_t size)
{
    uint64_t head = event_head(type, flags, sizeof(struct block_event) / sizeof(uint64_t));
    space_apply(space, &(union event){.block = {.head = head, .time_ns = now_ns(), .address = address, .size = size}});
}

static unsigned role_at(const struct space *space, enum layer layer, uint64_t address)
{
    const struct range *range = range_map_next(&space->layers[layer], address);
    return range && range->start <= address ? site_role(&sites, range->block.site) : 0;
}

static struct holding measure(struct process *process, enum site_role role, const char *symbol)
{
    static struct shared_memory shared;
    static struct region_list list;
    if (!shared.processes) {
        shared_memory_start(&shared, &processes);
        list.layouts = TABLE_OF(struct elf_layout);
    }
    int maps_fd = open_process_file(getpid(), "maps", O_RDONLY), fd = open_process_file(getpid(), "pagemap", O_RDONLY);
    assert_true(regions_read(&list, getpid(), maps_fd));
    struct pagemap pagemap = {.fd = fd, .eldest_fd = -1, .spacing_pages = 1, .most_probes = 1024};
    struct scan scan = {
        .processes = &processes, .shared = &shared, .process = process, .pagemap = pagemap, .list = &list};
    attribute_pages(&scan);
    estimates_free(&scan.estimates);
    close(maps_fd);
    close(fd);
    uint64_t key = holding_key(site_for(&sites, role, 0, NULL, symbol), process->id);
    return *(struct holding *)table_at(&process->measured.holdings, key);
}

TEST(a_release_that_fails_is_taken_back)
{
    struct space *space = &new_process()->space;
    apply(space, EVENT_ALLOCATE, 0, ADDRESS, 8 * MIB);
    apply(space, EVENT_FREE, 0, ADDRESS, 0);
    assert_int_equal(role_at(space, LAYER_BLOCKS, ADDRESS), 0);
    apply(space, EVENT_RESTORE, 0, ADDRESS, 0);
    assert_int_equal(role_at(space, LAYER_BLOCKS, ADDRESS + 7 * MIB), ROLE_BLOCK);
}

TEST(a_small_block_that_a_driver_pins_is_not_written_as_a_sample_too)
{
    struct space *space = &new_process()->space;
    uint64_t before = records.count;
    apply(space, EVENT_INTENT, BLOCK_PINNED, THREAD, 128 * KIB);
    apply(space, EVENT_ALLOCATE, BLOCK_URGENT, ADDRESS, 128 * KIB);
    assert_int_equal(records.count, before);
    apply(space, EVENT_INTENT_END, 0, THREAD, 0);
    apply(space, EVENT_PIN, 0, ADDRESS, 128 * KIB);
    apply(space, EVENT_ALLOCATE, 0, 2 * ADDRESS, 128 * KIB);
    space_write_new_blocks(space, 0, &TABLE_OF(struct holding));
    assert_int_equal(records.count, before + 2);
    assert_int_equal(samples_find(&space->samples, ADDRESS)->block.id, 0);
}

TEST(of_what_a_pinning_call_maps_only_its_block_stays_pinned)
{
    struct space *space = &new_process()->space;
    apply(space, EVENT_INTENT, BLOCK_PINNED, THREAD, 8 * MIB);
    apply(space, EVENT_MAP, BLOCK_PINNED | BLOCK_MAPPING, ADDRESS, 8 * MIB);
    apply(space, EVENT_MAP, BLOCK_PINNED | BLOCK_MAPPING, 2 * ADDRESS, 32 * MIB);
    assert_int_equal(role_at(space, LAYER_MAPPINGS, 2 * ADDRESS), ROLE_PINNED);
    apply(space, EVENT_INTENT_END, 0, THREAD, 0);
    apply(space, EVENT_PIN, 0, ADDRESS, 8 * MIB);
    assert_int_equal(role_at(space, LAYER_MAPPINGS, ADDRESS), ROLE_PINNED);
    assert_int_equal(role_at(space, LAYER_MAPPINGS, 2 * ADDRESS), ROLE_MAPPING);
}

TEST(a_call_of_the_drivers_own_does_not_end_the_outer_one)
{
    struct space *space = &new_process()->space;
    apply(space, EVENT_INTENT, BLOCK_PINNED, THREAD, 8 * MIB);
    apply(space, EVENT_INTENT, BLOCK_PINNED, THREAD, 8 * MIB);
    apply(space, EVENT_INTENT_END, 0, THREAD, 0);
    assert_int_equal(space->pending_calls.count, 1);
    apply(space, EVENT_INTENT_END, 0, THREAD, 0);
    assert_int_equal(space->pending_calls.count, 0);
}

TEST(a_block_is_written_once_and_only_by_who_allocated_it)
{
    struct space *space = &new_process()->space;
    apply(space, EVENT_ALLOCATE, 0, ADDRESS, 8 * MIB);
    struct space child = space_copy(space);
    child.process = space->process + 1;
    uint64_t before = records.count;
    space_write_new_blocks(&child, 0, &TABLE_OF(struct holding));
    assert_int_equal(records.count, before);
    space_write_new_blocks(space, 0, &TABLE_OF(struct holding));
    space_write_new_blocks(space, 0, &TABLE_OF(struct holding));
    assert_int_equal(records.count, before + 1);
    space_free(&child);
}

TEST(samples_that_took_the_place_of_measured_ones_are_not_written)
{
    struct space *space = &new_process()->space;
    for (uint64_t i = 0; i < 10; i++)
        apply(space, EVENT_ALLOCATE, 0, ADDRESS + i * KIB, KIB);
    struct table holdings = TABLE_OF(struct holding);
    const struct block *block = &samples_find(&space->samples, ADDRESS)->block;
    struct holding *holding = table_at(&holdings, holding_key(block->site, block->origin));
    holding->requested_bytes = space->sampled_bytes;
    usleep(10);
    uint64_t snapshot_us = trace_now_us(&trace), before = records.count;
    for (uint64_t i = 0; i < 6; i++)
        apply(space, EVENT_FREE, 0, ADDRESS + i * KIB, 0);
    for (uint64_t i = 0; i < 8; i++)
        apply(space, EVENT_ALLOCATE, 0, ADDRESS + MIB + i * KIB, KIB);
    space_write_new_blocks(space, snapshot_us, &holdings);
    space_write_new_blocks(space, snapshot_us, &holdings);
    assert_int_equal(records.count, before + 2);
    table_free(&holdings);
}

TEST(a_page_goes_to_the_block_and_not_to_the_mapping_around_it)
{
    char *memory = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    madvise(memory, 16 * MIB, MADV_NOHUGEPAGE);
    memset(memory, 1, 7 * MIB);
    struct process *process = new_process();
    apply(&process->space, EVENT_MAP, BLOCK_MAPPING, (uintptr_t)memory, 16 * MIB);
    apply(&process->space, EVENT_ALLOCATE, 0, (uintptr_t)memory + 4 * MIB, 8 * MIB);
    assert_int_equal(measure(process, ROLE_MAPPING, NULL).private_bytes, 4 * MIB);
    assert_int_equal(measure(process, ROLE_BLOCK, NULL).private_bytes, 3 * MIB);
    assert_int_equal(measure(process, ROLE_BLOCK, NULL).requested_bytes, 8 * MIB);
    munmap(memory, 16 * MIB);
}

TEST(a_handle_counts_until_it_is_released)
{
    struct process *process = new_process();
    apply(&process->space, EVENT_PIN, BLOCK_NO_ADDRESS, HANDLE, 64 * MIB);
    assert_int_equal(measure(process, ROLE_PINNED, PIN_SITE_DRIVER).private_bytes, 64 * MIB);
    apply(&process->space, EVENT_UNPIN, BLOCK_NO_ADDRESS, HANDLE, 0);
    assert_int_equal(measure(process, ROLE_PINNED, PIN_SITE_DRIVER).private_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_release_that_fails_is_taken_back),
        cmocka_unit_test(a_small_block_that_a_driver_pins_is_not_written_as_a_sample_too),
        cmocka_unit_test(of_what_a_pinning_call_maps_only_its_block_stays_pinned),
        cmocka_unit_test(a_call_of_the_drivers_own_does_not_end_the_outer_one),
        cmocka_unit_test(a_block_is_written_once_and_only_by_who_allocated_it),
        cmocka_unit_test(samples_that_took_the_place_of_measured_ones_are_not_written),
        cmocka_unit_test(a_page_goes_to_the_block_and_not_to_the_mapping_around_it),
        cmocka_unit_test(a_handle_counts_until_it_is_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
