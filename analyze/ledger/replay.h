/* The job's memory as the records so far describe it. */
#pragma once

#include "ledger/activity.h"
#include "ledger/portions.h"
#include "run/meter.h"

enum { RECENT_WRITERS = 64 }; /* the faults of about the last moment */

/* What changed for one site and process after the last snapshot. */
struct change {
    uint64_t image, site;
    uint64_t added_bytes, added_blocks, released_bytes, released_blocks;
    bool is_resized; /* the newest block has the pages of a released one */
};

struct image {
    uint64_t id, pid, flags, sample_bytes;
    uint64_t parent;
    bool has_unseen_blocks; /* its own malloc, or lost events: what samples do not explain need not be free */
    struct usage_record usage;
    struct table holdings;       /* of struct holding_record */
    struct table portions;       /* of struct portions, by the same key; only where threads have been seen */
    struct table minor_holdings; /* those that `holdings` has only as sums */
    struct activity activity;
};

struct live_block {
    struct block_record record;
    uint64_t snapshots; /* how many came before its record */
};

struct recent_writer {
    struct writer_record record;
    uint64_t snapshots; /* how many came before it */
};

struct replay {
    struct catalog *catalog;
    struct meter meter;
    struct table images;  /* the live ones, and the job itself */
    struct table blocks;  /* of struct live_block */
    struct table changes; /* of struct change */
    uint64_t snapshots, block_records;
    uint64_t newest_block; /* its id, if it came after the last snapshot */
    uint64_t row_count;    /* of all images' holdings */
    uint64_t thread_count;
    struct recent_writer writers[RECENT_WRITERS]; /* a ring */
    uint64_t writer_count, minor_count;
    const struct table *splits; /* for the ledgers: see callers.h */

    /* At the last snapshot. */
    uint64_t user_us;
    struct point point;
    struct reading_record reading;
    bool is_of_cgroup;
};

struct replay replay_new(struct catalog *catalog, const struct limit *limit);
void replay_free(struct replay *replay);

/* True if the record gave a new point, which is then in the meter. */
bool replay_take(struct replay *replay, const struct record *record);

/* The line that answers for what grows in this image now: its own, or that of a process which waits for it. For a
 * block, give the main_key of its stack: a look at the thread that allocated it cannot know better than that stack. */
struct running_line replay_running_line(const struct replay *replay, const struct image *image, uint64_t main_key);

/* A copy of `changes`, without the blocks that were asked for after this time. The caller frees it. */
struct table replay_changes_until(const struct replay *replay, uint64_t time_us);

/* NULL if none are known. */
const struct portions *replay_portions(const struct image *image, const struct holding_record *holding);

/* NULL if it is not alive. */
struct image *replay_image(const struct replay *replay, uint64_t id);
