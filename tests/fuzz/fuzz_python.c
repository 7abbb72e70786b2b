/* Any bytes as the memory of a Python process, which changes between the reader's traces. */
#include "fuzz.h"
#include "recorder/activity/python_threads.h"

/* Each word of the memory is made from two bytes, most often as an address within it, or it would lead nowhere. */
enum { START = 0x10000, WORDS = 4096, HEADER_BYTES = 2, ADDRESS_MARK = 0x8000, MOST_THREADS_READ = 4 };

static uint64_t memory[WORDS];
static uint64_t changes;
static void *copy; /* on the heap, so that a use beyond its size or after the next read shows */

static const void *read_copy(void *context, uintptr_t address, size_t size)
{
    (void)context;
    free(copy);
    copy = NULL;
    if (address < START || address - START > sizeof memory || size > sizeof memory - (address - START))
        return NULL;
    return copy = memcpy(malloc(size), (const char *)memory + (address - START), size);
}

static void change_a_word(void *context)
{
    (void)context;
    if (changes) {
        changes = hash_add(changes, 1);
        memory[changes % WORDS] = memory[(changes >> 32) % WORDS];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct python_reader reader = {.refresh = change_a_word, .python.read = read_copy};
    static uint64_t runs;
    if (size < HEADER_BYTES)
        return 0;
    memset(memory, 0, sizeof memory);
    for (size_t i = 0; i < min_u64((size - HEADER_BYTES) / 2, WORDS); i++) {
        uint64_t value = data[HEADER_BYTES + 2 * i] | (uint64_t)data[HEADER_BYTES + 2 * i + 1] << 8;
        memory[i] = value & ADDRESS_MARK ? START + value % WORDS * sizeof *memory
                    : value & 1          ? value >> 1
                                         : hash_pair(value, 0) >> (value >> 1) % 64;
    }
    changes = data[1];
    struct python_process process = {.offer = {.minor = data[0] % 16,
                                               .is_free_threaded = data[0] >> 7,
                                               .runtime = START,
                                               .interpreter = START,
                                               .pthread = START,
                                               .thread_id = data[0] & 64 ? START : 1,
                                               .code_type = START,
                                               .string_type = START + (data[0] & 16),
                                               .bytes_type = START + (data[0] & 32)},
                                     .kinds = TABLE_OF(unsigned)};
    python_list_threads(&reader, &process, hash_pair(++runs, 0));
    REQUIRE(reader.thread_count <= MOST_PYTHON_THREADS);
    for (size_t i = 0; i < min_u64(reader.thread_count, MOST_THREADS_READ); i++) {
        if (!python_read_stack(&reader, &reader.threads[i], i % 2))
            continue;
        REQUIRE(reader.stack.count >= 1 && reader.stack.count <= MAX_STACK_FRAMES);
        for (size_t frame = 0; frame < reader.stack.count; frame++) {
            char text[128];
            if (python_spell(&reader, &reader.stack.frames[frame], text, sizeof text))
                REQUIRE(strlen(text) + 1 + strlen(text + strlen(text) + 1) < sizeof text);
        }
    }
    table_free(&process.kinds);
    return 0;
}
