/* The reading end of a process's ring. Whatever the ring holds, reading it is safe and ends. */
#pragma once

#include <sys/types.h>

#include "memtrace/ring.h"

struct ring_reader {
    struct ring *ring; /* NULL if there is none */
    size_t capacity_words;
    uint64_t tail, head; /* words read, and words known to be reserved */
    uint64_t damaged_events, refused_events;
    bool is_overwritten; /* the job has written over the ring, so nothing more is read */
    bool is_copy;
    ino_t inode;
};

/* Zeroes follow an event, so that its strings end, and one that is too short for its type has every field. */
enum { EVENT_PADDING_WORDS = sizeof(struct refusal_event) / sizeof(uint64_t) - 1 };

union event {
    uint64_t head;
    struct range_event range;
    struct block_event block;
    struct refusal_event refusal;
    struct definition_event definition;
    struct object_event object;
    struct running_event running;
    struct process_event process;
    uint64_t words[MAX_EVENT_WORDS + EVENT_PADDING_WORDS];
};

/* Maps the ring if the file is one, and is sealed so that it cannot shrink under the reader. */
bool ring_reader_open(struct ring_reader *reader, int fd);

/* For a process that has ended: a copy costs less than a mapping. False if it has written too much for that. */
bool ring_reader_copy(struct ring_reader *reader, int fd);

/* Tells the process that nobody reads any more, and unmaps the ring. */
void ring_reader_close(struct ring_reader *reader);

/* Copies out the next event. One that is half written stops the reading, or if `is_abandoned`, is skipped. */
bool ring_reader_next(struct ring_reader *reader, bool is_abandoned, union event *event);

/* Gives the room that has been read back to the writers. */
void ring_reader_release(struct ring_reader *reader);

uint64_t ring_reader_resident_bytes(const struct ring_reader *reader);
