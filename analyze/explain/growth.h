/* Leak or load.
 *
 * trend.h says which rows were still rising at the end. A curve cannot say why, so each of those rows is then read by
 * what else the trace knows, in this order:
 *
 *   an end in sight  it fills what was asked for earlier, or is a cache with a cap, or keeps step with a file that is
 *                    being read, or a worker that did the same has finished
 *   one call         a thread stayed in one call of the row's line (call.h)
 *   no end           it came in many rounds: of the user's loop, or else of like allocations
 *   unclear          it came in a few rounds, or in a heap that may be filling with garbage, or in a call of many
 * minutes, or in a late phase of native code that has read its input
 *
 * A heap that is seen to grow by garbage alone, because no more of it survives its collections, is not growing.
 *
 * Where the job marks its rounds (rounds.h), those are believed: a few are enough, also inside one call.
 *
 * Rows with the same reading are summed, and the gravest reading that covers a good part of the memory is the job's.
 */
#pragma once

#include "ledger/timeline.h"
#include "run/rounds.h"

enum growth_reading { GROWTH_NONE, GROWTH_HAS_END, GROWTH_ONE_CALL, GROWTH_UNCLEAR, GROWTH_ENDLESS, GROWTH_READINGS };

struct growth {
    enum growth_reading reading;
    bool has_threads;  /* their stacks are one of the rows */
    struct holder row; /* the one that gained most, and its times */
    uint64_t from_us, to_us;
    struct holder other_row; /* where there are two */
    size_t rows;
    uint64_t gained_bytes, bytes_per_second; /* of all the rows */
};

struct growth_search {
    const struct timeline *timeline;
    const struct usage_series *usage;
    const struct ledger *ledger; /* at the end of the growth */
    const struct facts *facts;
    uint64_t until_us, held_bytes;
    bool was_stopped;                 /* by a kill or a refusal */
    const struct holder *crossing;    /* the row that stopped it, or NULL */
    const struct rounds_seen *marked; /* may be NULL */
};

struct growth growth_find(const struct growth_search *search);

/* By how many bytes a second use is rising at its last point; 0 if it is not. */
uint64_t growth_present_rate(const struct usage_series *usage);

/* Interned: "train.py:11 load", "train.py:11 load with train.py:20 save", "train.py:11 load with 2 other holders". */
const char *growth_label(const struct growth *growth);
