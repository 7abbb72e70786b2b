#include "ledger/replay.h"

/* Above what real jobs bring. What lies beyond is left out, small rows first, and shows as unexplained. */
enum {
    MAX_IMAGES = 1 << 18,
    MAX_SMALL_ROWS = 1 << 18,
    MAX_ROWS = 3 << 17,
    MAX_MINOR_ROWS = 1 << 20,
    MAX_LIVE_BLOCKS = 1 << 20
};
enum { MAX_THREADS = 1 << 15, MAX_ANCESTORS = 8 };
enum { SMALL_ROW_BYTES = 4 << 20 };
enum { CHEAP_SLOTS = 1024 }; /* a larger table is freed, as clearing it at every snapshot would be slow */

struct replay replay_new(struct catalog *catalog, const struct limit *limit)
{
    struct replay replay = {
        catalog,       {.limit = limit}, TABLE_OF(struct image), TABLE_OF(struct live_block), TABLE_OF(struct change),
        .snapshots = 0};
    *(struct image *)table_at(&replay.images, 1) = (struct image){.holdings = TABLE_OF(struct holding_record)};
    return replay;
}

static void image_free(struct image *image)
{
    table_free(&image->holdings);
    table_free(&image->minor_holdings);
    table_free(&image->portions);
    activity_free(&image->activity);
}

void replay_free(struct replay *replay)
{
    TABLE_FOR_EACH (struct image, image, &replay->images)
        image_free(image);
    table_free(&replay->images);
    table_free(&replay->blocks);
    table_free(&replay->changes);
}

struct image *replay_image(const struct replay *replay, uint64_t id)
{
    return table_find(&replay->images, id + 1);
}

static void start_image(struct replay *replay, const struct record *record)
{
    struct process_record process;
    record_unpack(record, &process);
    if (process.id == UINT64_MAX || replay_image(replay, process.id) || replay->images.count >= MAX_IMAGES)
        return;
    const struct image *parent = process.flags & PROCESS_FORKED ? replay_image(replay, process.parent) : NULL;
    struct image image = {process.id,
                          process.pid,
                          process.flags,
                          process.sample_bytes,
                          process.parent,
                          parent && parent->has_unseen_blocks,
                          .holdings = TABLE_OF(struct holding_record),
                          .portions = TABLE_OF(struct portions)};
    *(struct image *)table_at(&replay->images, process.id + 1) = image;
}

static void end_image(struct replay *replay, const struct record *record)
{
    struct end_record end;
    record_unpack(record, &end);
    struct image *image = end.process ? replay_image(replay, end.process) : NULL;
    if (image) {
        replay->row_count -= image->holdings.count;
        replay->minor_count -= image->minor_holdings.count;
        replay->thread_count -= image->activity.threads.count;
        image_free(image);
        table_remove(&replay->images, image);
    }
}

static void take_usage(struct replay *replay, const struct record *record)
{
    struct usage_record usage;
    record_unpack(record, &usage);
    struct image *image = replay_image(replay, usage.process);
    if (image)
        image->usage = usage;
}

static void take_note(struct replay *replay, const struct record *record)
{
    struct note_record note;
    record_unpack(record, &note);
    struct image *image = replay_image(replay, note.process);
    if (image && (note.code == NOTE_MALLOC_BYPASSED || note.code == NOTE_EVENTS_LOST))
        image->has_unseen_blocks = true;
}

static uint64_t holding_key(uint64_t site, uint64_t origin)
{
    return site << 40 | (origin & ((UINT64_C(1) << 40) - 1));
}

static void take_executing(struct replay *replay, const struct record *record)
{
    struct executing_record executing;
    record_unpack(record, &executing);
    struct image *image = executing.process ? replay_image(replay, executing.process) : NULL;
    if (!image || replay->thread_count >= MAX_THREADS)
        return;
    replay->thread_count -= image->activity.threads.count;
    activity_take_thread(
        &image->activity, replay->catalog, &executing, image->pid,
        (struct occasion){replay->snapshots, replay->point.used_bytes, replay->meter.point.used_bytes});
    replay->thread_count += image->activity.threads.count;
}

static void take_writer(struct replay *replay, const struct record *record)
{
    struct recent_writer *writer = &replay->writers[replay->writer_count++ % RECENT_WRITERS];
    record_unpack(record, &writer->record);
    writer->snapshots = replay->snapshots;
}

static void take_input(struct replay *replay, const struct record *record)
{
    struct input_record input;
    record_unpack(record, &input);
    struct image *image = replay_image(replay, input.process);
    if (image)
        activity_take_input(&image->activity, &input, image->pid);
}

/* A line that the last look no longer saw may have gone on growing until that look. */
static const struct activity *answering_activity(const struct replay *replay, const struct image *image,
                                                 uint64_t main_key)
{
    static const struct activity none;
    const struct activity *best = &none;
    for (size_t i = 0; i < MAX_ANCESTORS && image && (i || image->activity.threads.count); i++) {
        const struct running_line *running = &image->activity.running;
        bool is_current = running->time_us == image->activity.look_us || running->snapshots + 1 >= replay->snapshots;
        bool is_same_thread = !i && main_key && running->line.main_key == main_key;
        if (is_current && !is_same_thread && running->line.rank > best->running.line.rank)
            best = &image->activity;
        image = image->parent ? replay_image(replay, image->parent) : NULL;
    }
    return best;
}

struct running_line replay_running_line(const struct replay *replay, const struct image *image, uint64_t main_key)
{
    return answering_activity(replay, image, main_key)->running;
}

/* A holding cannot have gained more under the latest line than the whole job did. The rest is the earlier lines', by
 * the same rule. */
static void give_to_earlier_lines(const struct replay *replay, const struct activity *activity,
                                  struct portions *portions, uint64_t bytes)
{
    if (activity->running.snapshots != replay->snapshots)
        return;
    uint64_t latest_bytes = excess(replay->meter.point.used_bytes, activity->began_bytes);
    uint64_t rest_bytes = excess(bytes, portions->bytes + latest_bytes), given_bytes[MOST_STRETCHES];
    const struct stretch *stretches = activity->stretches.items;
    for (size_t i = activity->stretches.count; i--; rest_bytes -= given_bytes[i])
        given_bytes[i] = stretches[i].running.line.rank < activity->running.line.rank
                             ? 0
                             : min_u64(rest_bytes, stretches[i].risen_bytes);
    for (size_t i = 0; i < activity->stretches.count; i++)
        portions_update(portions, (struct portion){stretches[i].running.line.key, stretches[i].running.stack_id,
                                                   portions->bytes + given_bytes[i]});
}

const struct portions *replay_portions(const struct image *image, const struct holding_record *holding)
{
    return table_find(&image->portions, holding_key(holding->site, holding->origin));
}

static void apportion(const struct replay *replay, struct image *image, const struct holding_record *before,
                      const struct holding_record *now)
{
    const struct site *site = catalog_site(replay->catalog, now->site);
    bool is_block = site->role == ROLE_BLOCK && site->stack && site->stack <= replay->catalog->links.count;
    const struct activity *activity =
        answering_activity(replay, image, is_block ? stack_line(replay->catalog, site->stack).main_key : 0);
    struct running_line running = activity->running;
    uint64_t key = holding_key(now->site, now->origin), bytes = now->private_bytes + now->shared_bytes;
    struct portions *portions = table_find(&image->portions, key);
    if (!portions && running.stack_id) {
        portions = table_at(&image->portions, key);
        portions->bytes = before->private_bytes + before->shared_bytes;
    }
    if (portions && bytes) {
        give_to_earlier_lines(replay, activity, portions, bytes);
        portions_update(portions, (struct portion){running.line.key, running.stack_id, bytes});
    } else if (portions) {
        table_remove(&image->portions, portions);
    }
}

static bool is_empty(const struct holding_record *holding)
{
    return !(holding->private_bytes | holding->shared_bytes | holding->requested_bytes | holding->blocks);
}

/* Turns the holding of a minor site into the sum of all that count as one. */
static void add_up(struct image *image, uint64_t site, struct holding_record *holding)
{
    image->minor_holdings.value_size = sizeof(struct holding_record);
    struct holding_record *kept = table_at(&image->minor_holdings, holding_key(holding->site, holding->origin)),
                          old = *kept;
    const struct holding_record *sum = table_find(&image->holdings, holding_key(site, holding->origin));
    *kept = *holding;
    if (is_empty(holding))
        table_remove(&image->minor_holdings, kept);
    holding->site = site;
    if (!sum)
        return;
    holding->private_bytes += excess(sum->private_bytes, old.private_bytes);
    holding->shared_bytes += excess(sum->shared_bytes, old.shared_bytes);
    holding->requested_bytes += excess(sum->requested_bytes, old.requested_bytes);
    holding->blocks += excess(sum->blocks, old.blocks);
    holding->orphaned_bytes += excess(sum->orphaned_bytes, old.orphaned_bytes);
}

static void take_holding(struct replay *replay, const struct record *record)
{
    struct holding_record holding;
    record_unpack(record, &holding);
    struct image *image = replay_image(replay, holding.process);
    const struct site *site = catalog_site(replay->catalog, holding.site);
    if (!image || !site)
        return;
    if (site->counts_as) {
        replay->minor_count -= image->minor_holdings.count;
        bool has_room = replay->minor_count + image->minor_holdings.count < MAX_MINOR_ROWS ||
                        table_find(&image->minor_holdings, holding_key(holding.site, holding.origin));
        if (has_room)
            add_up(image, site->counts_as, &holding);
        replay->minor_count += image->minor_holdings.count;
        image->has_unseen_blocks |= !has_room;
        if (!has_room)
            return;
    }
    uint64_t key = holding_key(holding.site, holding.origin);
    bool is_small = (holding.private_bytes | holding.shared_bytes | holding.requested_bytes) < SMALL_ROW_BYTES;
    if (replay->row_count >= (is_small ? MAX_SMALL_ROWS : MAX_ROWS) && !table_find(&image->holdings, key)) {
        image->has_unseen_blocks = true;
        return;
    }
    replay->row_count -= image->holdings.count;
    struct holding_record *row = table_at(&image->holdings, key);
    apportion(replay, image, row, &holding);
    *row = holding;
    if (is_empty(&holding))
        table_remove(&image->holdings, row);
    replay->row_count += image->holdings.count;
}

static struct change *change_of(struct table *changes, const struct block_record *block)
{
    struct change *change = table_at(changes, hash_pair(block->process, block->site) | 1);
    change->image = block->process;
    change->site = block->site;
    return change;
}

struct table replay_changes_until(const struct replay *replay, uint64_t time_us)
{
    struct table changes = TABLE_OF(struct change);
    TABLE_FOR_EACH (struct change, change, &replay->changes)
        *(struct change *)table_at(&changes, table_key(change)) = *change;
    TABLE_FOR_EACH (struct live_block, block, &replay->blocks) {
        if (block->snapshots == replay->snapshots && block->record.time_us > time_us) {
            struct change *change = change_of(&changes, &block->record);
            change->added_bytes -= block->record.size;
            change->added_blocks--;
        }
    }
    return changes;
}

/* A process's blocks go with it, and get no release. */
static void forget_blocks_of_the_ended(struct replay *replay)
{
    struct table kept = TABLE_OF(struct live_block);
    TABLE_FOR_EACH (struct live_block, block, &replay->blocks)
        if (replay_image(replay, block->record.process))
            *(struct live_block *)table_at(&kept, table_key(block)) = *block;
    table_free(&replay->blocks);
    replay->blocks = kept;
}

static void add_block(struct replay *replay, const struct record *record)
{
    enum { TIDY_EVERY = 1 << 16 };
    struct block_record block;
    record_unpack(record, &block);
    if (++replay->block_records % TIDY_EVERY == 0)
        forget_blocks_of_the_ended(replay);
    if (!block.id || !replay_image(replay, block.process) || !catalog_site(replay->catalog, block.site) ||
        replay->blocks.count >= MAX_LIVE_BLOCKS)
        return;
    uint32_t counts_as = catalog_site(replay->catalog, block.site)->counts_as;
    block.site = counts_as ? counts_as : block.site;
    *(struct live_block *)table_at(&replay->blocks, block.id) = (struct live_block){block, replay->snapshots};
    replay->newest_block = block.id;
    struct change *change = change_of(&replay->changes, &block);
    change->added_bytes += block.size;
    change->added_blocks++;
    change->is_resized = block.is_resized;
}

static void release_block(struct replay *replay, const struct record *record)
{
    struct release_record release;
    record_unpack(record, &release);
    struct live_block *block = table_find(&replay->blocks, release.id);
    if (!block)
        return;
    struct change *change = change_of(&replay->changes, &block->record);
    if (block->snapshots == replay->snapshots) {
        change->added_bytes -= block->record.size;
        change->added_blocks--;
    } else {
        change->released_bytes += block->record.size;
        change->released_blocks++;
    }
    table_remove(&replay->blocks, block);
}

/* A block that came while the snapshot ran is recorded before its snapshot, yet is in no holding. */
static void keep_unmeasured_block(struct replay *replay)
{
    struct live_block *block = replay->newest_block ? table_find(&replay->blocks, replay->newest_block) : NULL;
    const struct image *image = block ? replay_image(replay, block->record.process) : NULL;
    replay->newest_block = 0;
    if (!image || table_find(&image->holdings, holding_key(block->record.site, image->id)))
        return;
    block->snapshots = replay->snapshots;
    struct change *change = change_of(&replay->changes, &block->record);
    change->added_bytes = block->record.size;
    change->added_blocks = 1;
}

static void take_snapshot(struct replay *replay, const struct record *record)
{
    struct snapshot_record snapshot;
    record_unpack(record, &snapshot);
    replay->user_us = max_u64(replay->user_us, snapshot.user_us);
    replay->snapshots++;
    replay->point = replay->meter.point;
    replay->reading = replay->meter.reading;
    replay->is_of_cgroup = replay->meter.is_of_cgroup;
    if (replay->changes.capacity > CHEAP_SLOTS)
        table_free(&replay->changes);
    table_clear(&replay->changes);
    keep_unmeasured_block(replay);
}

bool replay_take(struct replay *replay, const struct record *record)
{
    switch (record->type) {
    case RECORD_PROCESS:
        start_image(replay, record);
        break;
    case RECORD_END:
        end_image(replay, record);
        break;
    case RECORD_USAGE:
        take_usage(replay, record);
        break;
    case RECORD_NOTE:
        take_note(replay, record);
        break;
    case RECORD_HOLDING:
        take_holding(replay, record);
        break;
    case RECORD_EXECUTING:
        take_executing(replay, record);
        break;
    case RECORD_INPUT:
        take_input(replay, record);
        break;
    case RECORD_WRITER:
        take_writer(replay, record);
        break;
    case RECORD_BLOCK:
        add_block(replay, record);
        break;
    case RECORD_RELEASE:
        release_block(replay, record);
        break;
    case RECORD_SNAPSHOT:
        take_snapshot(replay, record);
        break;
    default:
        break;
    }
    return meter_take(&replay->meter, record);
}
