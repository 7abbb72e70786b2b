/* How much new memory each of a container's new items keeps.
 *
 * Many containers grow in step with a leak, such as a list of losses. Only this tells the keeper from those. A few of
 * the newest items are followed to all that they refer to, through native structs too: a tensor leads to its storage,
 * and that to its data. What an older item leads to as well is shared, and does not count. Nor does memory that is
 * known to be old, that was never written, or that only a weak reference leads to.
 */
#pragma once

#include "recorder/ingest/space.h"
#include "recorder/keepers/objects.h"

enum { WEIGHED_ITEMS = 8 };

struct weighing {
    struct objects *objects;
    const struct space *space;
    int pagemap_fd;
    uint64_t born_after_us; /* memory from before then is old */
    const uint64_t *reads;  /* counts the reads of the process's memory */
    uint64_t last_read;
};

struct weight {
    double private_bytes, shared_bytes; /* the second is of shared mappings, whose pages may be a file's */
};

/* Of all the new items together. A dict's keys are a part of its items. */
struct weight weigh_items(const struct weighing *weighing, const struct references *new_items,
                          const struct references *older_items);
