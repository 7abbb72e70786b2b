/* Which Python containers keep what the job's growth left behind.
 *
 * The recorder has weighed the new items of each container that became longer. A container is named only if that held
 * at several censuses, through a good part of the growth and until near its end, and if what it and the others that are
 * named kept is most of what their process gained. Where that is not so, nothing is said.
 */
#pragma once

#include "explain/growth.h"

enum { MOST_KEEPERS = 3 };

/* Each is its latest record, with the name that it had most often. */
struct keepers {
    size_t count;
    struct keeper_record items[MOST_KEEPERS];
};

struct keepers keepers_find(const struct facts *facts, const struct growth *growth);

/* "list", "dict", "set", "deque" or "lru_cache". */
const char *keeper_kind_name(uint64_t kind);

/* Interned: "`monitor.snapshots`, a list of 380 items". NULL where there are none. */
const char *keepers_phrase(const struct keepers *keepers);
