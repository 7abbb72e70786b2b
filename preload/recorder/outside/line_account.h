/* Which lines the growth of a process belongs to, from the rises and falls of its size alone. Pure arithmetic.
 *
 * A rise is a run of readings that go up. It belongs to the line that was caught running in the middle of it. One that
 * was over too soon for that is taken to be of the line that was last caught in a rise as large. A fall undoes the
 * latest rise that could have made what was freed, best one of its own size. The little that it leaves of a rise may
 * have come from the next line, so a temporary's line is never left with that.
 */
#pragma once

#include "memtrace/containers.h"

enum { OPEN_RISES = 64, KNOWN_RISES = 16 };

struct rise {
    uint32_t stack; /* 0 if its line is not known */
    uint64_t bytes;
    uint64_t whole_bytes; /* before any fall */
};

/* All zeroes is a new one. */
struct line_account {
    struct rise rising; /* the one under way */
    uint64_t falling_bytes;
    struct rise open[OPEN_RISES];   /* the latest last */
    size_t open_count, fresh_count; /* the second counts those since the last fall */
    VECTOR(struct rise) settled;    /* the sums of older ones, by line */
    struct rise known[KNOWN_RISES]; /* the last that was caught of each size, the latest in use first */
};

/* Takes in the change between two readings. `stack` is the line that was caught meanwhile, or 0. */
void line_account_note(struct line_account *account, uint64_t before_bytes, uint64_t bytes, uint32_t stack);

/* Refills a table of uint64_t, by stack. */
void line_account_sum(const struct line_account *account, struct table *sums);
