/* Where the job was, by its own marks, and the loop that they show.
 *
 * Marks of one kind from one process are the rounds of a loop. If their numbers rise evenly, as in "step 100" and
 * "step 200", those count the rounds, and else each mark is one. Of the loops that were still going round, the one that
 * had run longest is the job's: the epochs, and not their steps.
 */
#pragma once

#include "run/usage_series.h"

struct round {
    uint64_t time_us, number;
    const struct job_mark *mark;
};

enum round_counting { ROUNDS_UNCOUNTED /* some were left out */, ROUNDS_BY_MARK, ROUNDS_BY_NUMBER };

/* Its pointers lead into the facts. All zeroes where no mark says where the job was. */
struct rounds_seen {
    const struct job_mark *last;
    VECTOR(struct round) list; /* empty without a loop */
    enum round_counting counting;
    const char *name;                     /* interned: "epoch", or "round" */
    uint64_t planned;                     /* the 10 of "epoch 3/10", or 0 */
    uint64_t gained_bytes;                /* in each round; 0 unless use was rising evenly */
    const struct job_mark *gaining_since; /* if that began late; else NULL */
};

/* `preferred` is the process whose marks count if it has any, and may be NULL. */
struct rounds_seen rounds_find(const struct facts *facts, const struct usage_series *usage,
                               const struct process *preferred, uint64_t until_us);

/* How many rounds began in that time. */
size_t rounds_between(const struct rounds_seen *rounds, uint64_t from_us, uint64_t to_us);

/* Whether the marks say how many rounds there will be, and at least half are done. */
bool rounds_end_in_sight(const struct rounds_seen *rounds);
