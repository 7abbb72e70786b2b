#include "recorder/ingest/ring_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/linux.h"

#define LARGEST_RING_BYTES (64 * MIB) /* far above what the hooks make, so a larger file is no ring */

enum {
    LAST_POSSIBLE_TYPE = 63,  /* leaves room for the events of later hooks */
    MOST_DAMAGED_EVENTS = 64, /* more than one stray write explains */
    COPIED_WORDS = 256,       /* what a shell's tool writes, and within the ring's first page */
};

static size_t mapped_bytes(const struct ring_reader *reader)
{
    return sizeof(struct ring) + reader->capacity_words * sizeof(uint64_t);
}

bool ring_reader_open(struct ring_reader *reader, int fd)
{
    struct stat file;
    int seals = fcntl(fd, LINUX_F_GET_SEALS);
    if (seals < 0 || !(seals & LINUX_F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
        (uint64_t)file.st_size > LARGEST_RING_BYTES)
        return false;
    size_t words = excess((uint64_t)file.st_size, sizeof(struct ring)) / sizeof(uint64_t);
    *reader = (struct ring_reader){.capacity_words = words, .inode = file.st_ino};
    if (words < MAX_EVENT_WORDS || (words & (words - 1)))
        return false;
    void *address = mmap(NULL, mapped_bytes(reader), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    reader->ring = address == MAP_FAILED ? NULL : address;
    return reader->ring;
}

bool ring_reader_copy(struct ring_reader *reader, int fd)
{
    *reader = (struct ring_reader){.capacity_words = COPIED_WORDS, .is_copy = true};
    size_t size = mapped_bytes(reader);
    reader->ring = aligned_alloc(_Alignof(struct ring), size);
    if (reader->ring && (pread(fd, reader->ring, size, 0) != (ssize_t)size || reader->ring->head > COPIED_WORDS))
        ring_reader_close(reader);
    return reader->ring;
}

void ring_reader_close(struct ring_reader *reader)
{
    if (reader->is_copy) {
        free(reader->ring);
    } else if (reader->ring) {
        reader->ring->state = RING_CLOSED;
        munmap(reader->ring, mapped_bytes(reader));
    }
    reader->ring = NULL;
}

static _Atomic uint64_t *word_at(const struct ring_reader *reader, uint64_t position)
{
    return &reader->ring->words[position & (reader->capacity_words - 1)];
}

static void consume(struct ring_reader *reader, uint64_t *out, size_t count)
{
    _Atomic uint64_t *words = reader->ring->words;
    uint64_t mask = reader->capacity_words - 1, tail = reader->tail;
    if (tail + RING_PREFETCH_WORDS < reader->head)
        ring_claim_line(&words[(tail + RING_PREFETCH_WORDS) & mask]);
    for (size_t i = 0; i < count; i++) {
        out[i] = atomic_load_explicit(&words[(tail + i) & mask], memory_order_relaxed);
        atomic_store_explicit(&words[(tail + i) & mask], 0, memory_order_relaxed);
    }
    reader->tail = tail + count;
}

static bool is_well_formed(uint64_t head)
{
    size_t words = event_words(head);
    return words >= 2 && words <= MAX_EVENT_WORDS && event_type(head) && event_type(head) <= LAST_POSSIBLE_TYPE &&
           (head & ~EVENT_PENDING) == event_head(event_type(head), event_flags(head), words);
}

/* Writers keep `head` within one lap of the reader, and never touch `state`. */
static bool has_reserved_words(struct ring_reader *reader)
{
    if (reader->tail == reader->head) {
        reader->head = reader->ring->head;
        reader->is_overwritten |=
            reader->head - reader->tail > reader->capacity_words || reader->ring->state != RING_OPEN;
    }
    reader->is_overwritten |= reader->damaged_events > MOST_DAMAGED_EVENTS;
    if (reader->is_overwritten)
        reader->ring->state = RING_CLOSED;
    return !reader->is_overwritten && reader->tail != reader->head;
}

bool ring_reader_next(struct ring_reader *reader, bool is_abandoned, union event *event)
{
    for (size_t skipped = 0; skipped < reader->capacity_words && has_reserved_words(reader); skipped++) {
        uint64_t head = atomic_load_explicit(word_at(reader, reader->tail), memory_order_acquire);
        size_t words = event_words(head);
        bool is_valid = is_well_formed(head) && words <= reader->head - reader->tail;
        bool is_unfinished = !head || (is_valid && (head & EVENT_PENDING));
        /* A writer that died just after reserving has left zeroes, which are skipped one by one. */
        if (is_unfinished && !is_abandoned)
            return false;
        consume(reader, event->words, is_valid ? words : 1);
        if (is_valid && !is_unfinished) {
            event->head = head;
            memset(&event->words[words], 0, EVENT_PADDING_WORDS * sizeof head);
            return true;
        }
        reader->damaged_events += !is_unfinished;
    }
    return false;
}

void ring_reader_release(struct ring_reader *reader)
{
    atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
}

uint64_t ring_reader_resident_bytes(const struct ring_reader *reader)
{
    return reader->ring
               ? round_up(sizeof(struct ring) + min_u64(reader->tail, reader->capacity_words) * sizeof(uint64_t),
                          4 * KIB)
               : 0;
}
