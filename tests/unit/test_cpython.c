/* The Python walker as a program outside the job uses it: through reads that may fail, of memory that may be anything.
 */
#include "interpreters/cpython_walk.h"
#include "unit.h"

/* Where the objects of a made-up interpreter lie, and then its types. */
enum { START = 0x10000, STATE = START, C_FRAME = STATE + 0x100, FRAME = C_FRAME + 0x100, CODE = FRAME + 0x100 };
enum { NAME = CODE + 0x100, FILE_NAME = NAME + 0x100, LINES = FILE_NAME + 0x100, END = LINES + 0x100 };
enum { CODE_TYPE = 0x20000, STRING_TYPE = 0x20100, BYTES_TYPE = 0x20200, CAPACITY = 192 };

static unsigned char memory[END - START];
static size_t reads_left;
static struct cpython python;
static struct interpreted_frame frames[CAPACITY + 1];

/* Spoils the copy before, so that a walker which still uses that gives a wrong answer. */
static const void *read_copy(void *context, uintptr_t address, size_t size)
{
    static _Alignas(8) unsigned char copies[2][sizeof memory];
    memset(copies[reads_left % 2], 0xa5, sizeof memory);
    if (!reads_left || address < START || address > END || size > END - address)
        return NULL;
    return memcpy(copies[--reads_left % 2], (unsigned char *)context + (address - START), size);
}

static void put(size_t address, uint64_t value, size_t size)
{
    memcpy(&memory[address - START], &value, size);
}

static void put_object(size_t address, uintptr_t type, size_t data_offset, const char *data)
{
    put(address + 8, type, 8);
    put(address + 16, strlen(data), 8);
    put(address + 32, 1U << python.layout.kind_shift | 3U << python.layout.compact_shift, 4);
    memcpy(&memory[address - START + data_offset], data, strlen(data) + 1);
}

/* One frame, in `load` at /job/train.py:42. */
static void make_interpreter(const struct cpython_layout *layout)
{
    python = (struct cpython){.code_type = CODE_TYPE,
                              .string_type = STRING_TYPE,
                              .bytes_type = BYTES_TYPE,
                              .read = read_copy,
                              .context = memory};
    cpython_set_layout(&python, layout);
    reads_left = SIZE_MAX;
    memset(memory, 0, sizeof memory);
    put(STATE + layout->current_frame, layout->has_c_frame ? C_FRAME : FRAME, 8);
    put(C_FRAME + layout->c_frame_current, FRAME, 8);
    put(FRAME + layout->code, CODE, 8);
    put(FRAME + layout->position, layout->bytecode ? CODE + layout->bytecode + 2 : 40, 8);
    put(CODE + python.header_bytes + 8, CODE_TYPE, 8);
    put(CODE + layout->name, NAME, 8);
    put(CODE + layout->filename, FILE_NAME, 8);
    put(CODE + layout->line_table, LINES, 8);
    put(CODE + layout->first_line, 40, 4);
    if (layout->version)
        put(CODE + layout->version, 1, 4);
    put_object(NAME + python.header_bytes, STRING_TYPE, layout->ascii_data - python.header_bytes, "load");
    put_object(FILE_NAME + python.header_bytes, STRING_TYPE, layout->ascii_data - python.header_bytes, "/job/train.py");
    put_object(LINES + python.header_bytes, BYTES_TYPE, 32,
               layout->lines == LINES_LOCATIONS  ? "\xe7\1\1"
               : layout->lines == LINES_BY_RANGE ? "\x7f\2"
                                                 : "\1\2");
}

static size_t walk(size_t depth, bool *is_cut)
{
    *is_cut = python.has_failed = false;
    return cpython_walk(&python, STATE, frames, CAPACITY, depth, is_cut);
}

static void for_each_version(void (*check)(const struct cpython_layout *))
{
    size_t count = 0;
    for (unsigned build = 0; build < 2 * UINT8_MAX; build++) {
        const struct cpython_layout *layout = cpython_layout(build / 2, build % 2);
        if (layout) {
            check(layout);
            count++;
        }
    }
    assert_true(count >= 13);
}

/* Fails the Nth read for every N. A failure is reported, and leaves nothing false in the cache. */
static void check_failing_reads(const struct cpython_layout *layout)
{
    bool is_cut;
    char text[64];
    make_interpreter(layout);
    assert_int_equal(walk(10, &is_cut), 1);
    uint64_t key = frames[0].key;
    for (size_t reads = 0, needed = SIZE_MAX - reads_left; reads < needed; reads++) {
        make_interpreter(layout);
        reads_left = reads;
        walk(10, &is_cut);
        assert_true(python.has_failed);
        reads_left = SIZE_MAX;
        assert_int_equal(walk(10, &is_cut), 1);
        assert_true(!python.has_failed && !is_cut && frames[0].key == key);
        assert_int_equal(frames[0].line, 42);
    }
    assert_int_equal(cpython_spell(&python, frames[0].function, text, sizeof text), sizeof "load\0/job/train.py");
    assert_memory_equal(text, "load\0/job/train.py", sizeof "load\0/job/train.py");
}

static void check_circle(const struct cpython_layout *layout)
{
    bool is_cut;
    make_interpreter(layout);
    put(FRAME + layout->caller, FRAME, 8);
    assert_in_range(walk(1000, &is_cut), 1, CAPACITY);
    assert_true(is_cut && !python.has_failed);
}

static void check_damage(const struct cpython_layout *layout)
{
    bool is_cut;
    char text[64];
    uint64_t random = layout->minor;
    for (size_t round = 0; round < 1000; round++) {
        make_interpreter(layout);
        for (size_t i = 0; i < round % 64; i++) {
            random = hash_add(random, round);
            uint64_t values[] = {random, random >> 56, UINT64_MAX, INT32_MAX, START + (random >> 40) % 7 * 0x100};
            put(START + (random >> 8) % (sizeof memory / 8) * 8, values[random % LENGTH_OF(values)], 8);
        }
        size_t count = walk(300, &is_cut);
        assert_true(count <= CAPACITY && frames[CAPACITY].key == 0);
        if (count)
            assert_in_range(cpython_spell(&python, frames[0].function, text, sizeof text), 2, sizeof text);
    }
}

TEST(a_failed_read_is_reported_and_forgotten)
{
    for_each_version(check_failing_reads);
}

TEST(frames_in_a_circle_are_cut)
{
    for_each_version(check_circle);
}

TEST(damaged_memory_is_survived)
{
    for_each_version(check_damage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_read_is_reported_and_forgotten),
        cmocka_unit_test(frames_in_a_circle_are_cut),
        cmocka_unit_test(damaged_memory_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
