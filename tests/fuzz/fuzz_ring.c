/* A job that writes anything into its ring. The input is a little program of events, stray writes and forks. The
 * recorder must get through it, and what it writes must be a trace that the report accepts. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "memtrace/linux.h"
#include "recorder/ingest/events.h"

enum { RING_WORDS = MAX_EVENT_WORDS, HEADER_WORDS = sizeof(struct ring) / sizeof(uint64_t) };

static const uint8_t *input, *input_end;

/* These last from one input to the next, as the catalog in checked_trace.c does. */
static struct trace trace;
static struct sites sites;
static struct block_records records;
static struct processes processes;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    sites_start(&sites, &trace);
    block_records_start(&records, &trace);
    REQUIRE(processes_start(&processes, &sites, &records) >= 0);
    return 0;
}

static uint8_t next_byte(void)
{
    return input < input_end ? *input++ : 0;
}

/* Mostly from a small set, so that events meet at one address or key. */
static uint64_t next_word(void)
{
    uint8_t choice = next_byte();
    uint64_t small = choice % 32, word = 0;
    const uint64_t choices[] = {small,           small,       small * 2 * KIB, small * 4 * KIB,
                                small * MIB / 2, small * MIB, 0 - small,       UINT64_C(1) << (32 + small)};
    if (choice != UINT8_MAX)
        return choices[choice / 32];
    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | next_byte();
    return word;
}

static void write_event(struct ring *ring, bool is_pending)
{
    unsigned type = next_byte() % 24, flags = next_byte() * 2U + next_byte() % 2;
    size_t words = next_byte();
    words = words < 240 ? 2 + words % 8 : (words - 239) * RING_WORDS / 16;
    uint64_t head = ring->head;
    if (head + words - ring->tail > RING_WORDS)
        return;
    ring->words[head % RING_WORDS] = event_head(type, flags, words) | (is_pending ? EVENT_PENDING : 0);
    for (size_t i = 1, word = 0; i < words; i++)
        ring->words[(head + i) % RING_WORDS] = word = i < 10 ? next_word() : word;
    ring->head = head + words;
}

static void require_in_order(const struct space *space)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        uint64_t end = 0, count = 0;
        RANGE_MAP_FOR_EACH (range, &space->layers[layer]) {
            REQUIRE(range->start >= end && range->end > range->start && site_role(&sites, range->block.site));
            end = range->end;
            count++;
        }
        REQUIRE(count == space->layers[layer].count);
    }
    SAMPLES_FOR_EACH (at, &space->samples)
        REQUIRE(site_role(&sites, at.sample->block.site));
}

static void step(struct process *process)
{
    struct ring *ring = process->reader.ring;
    uint8_t action = next_byte();
    if (action < 200) {
        write_event(ring, action == 0);
    } else if (action < 240) {
        events_drain(&processes, process, action < 205);
    } else if (action < 245) {
        space_write_new_blocks(&process->space, 0, &TABLE_OF(struct holding));
        sites_write_totals(&sites);
    } else if (action < 250) {
        struct space copy = space_copy(&process->space);
        copy.process = process->id;
        space_free(&process->space);
        process->space = copy;
    } else if (action < 255) {
        uint64_t place = ring->tail + next_byte();
        ring->words[place % RING_WORDS] = next_word();
    } else {
        size_t place = next_byte() % HEADER_WORDS;
        ((uint64_t *)ring)[place] = next_word();
    }
}

static struct ring_reader open_ring(void)
{
    struct ring_reader reader;
    int fd = memfd_create(RING_FILE_NAME, MFD_ALLOW_SEALING);
    REQUIRE(fd >= 0 && ftruncate(fd, (HEADER_WORDS + RING_WORDS) * sizeof(uint64_t)) == 0);
    REQUIRE(fcntl(fd, LINUX_F_ADD_SEALS, LINUX_F_SEAL_SHRINK) == 0 && ring_reader_open(&reader, fd));
    close(fd);
    reader.ring->recorder_pid = getpid();
    return reader;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = data;
    input_end = data + size;
    struct process process = {.id = 1, .flags = PROCESS_TRACED, .pid_fd = -1, .reader = open_ring()};
    process.space = space_new(&sites, &records, process.id, next_byte() % 2 ? DEFAULT_SAMPLE_BYTES : 0);
    while (input < input_end)
        step(&process);
    events_drain(&processes, &process, true);
    require_in_order(&process.space);
    space_free(&process.space);
    free(process.runtime);
    ring_reader_close(&process.reader);
    return 0;
}
