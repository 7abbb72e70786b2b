/* Under which lines one holding grew.
 *
 * Each rise goes to the line that was running then. Nothing tells whose pages a pool gives back, so a fall is taken
 * from the latest rises: most of what is freed is temporary.
 */
#pragma once

#include "memtrace/base.h"

enum { MOST_PORTIONS = 8 }; /* as many rows as a screen shows */

struct portion {
    uint64_t line_key, stack_id; /* 0 where no line is known */
    uint64_t bytes;
};

struct portions {
    uint64_t bytes; /* of the holding. What the portions leave of it has no line */
    size_t count;
    struct portion items[MOST_PORTIONS]; /* oldest first */
};

/* The holding now has `now.bytes`, and that line is running. */
void portions_update(struct portions *portions, struct portion now);
