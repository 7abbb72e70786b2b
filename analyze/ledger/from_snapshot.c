#include "ledger/from_snapshot.h"

#include "base/intern.h"
#include "ledger/driver_pages.h"
#include "ledger/from_site.h"
#include "ledger/heap_split.h"

/* One process's view of the memory that one call site allocated in one process. After fork there are several. */
struct view {
    uint64_t key, image;
    bool is_origin, can_be_copied;
    uint64_t private_bytes, shared_bytes;
    struct holder share;
    uint64_t orphaned_bytes;
};

typedef VECTOR(struct view) view_list;

/* A process's private pages and those that it shares are fitted apart: inherited samples say nothing of its own. */
struct fit {
    struct heap private_heap, shared_heap;
    struct heap_split private_split, shared_split;
    uint64_t family, orphaned_bytes;
    struct holding_record unseen; /* the mappings that no hook saw, less what is the heap's */
};

static void move_unseen_to_heap(struct fit *fit)
{
    const struct holding_record *unseen = &fit->unseen;
    uint64_t private_bytes = heap_part_of_unseen(&fit->private_heap, unseen->private_bytes),
             shared_bytes = heap_part_of_unseen(&fit->shared_heap, unseen->shared_bytes),
             orphaned_bytes = scale(unseen->orphaned_bytes, shared_bytes, unseen->shared_bytes);
    fit->private_heap.measured_bytes += private_bytes;
    fit->shared_heap.measured_bytes += shared_bytes;
    fit->orphaned_bytes += orphaned_bytes;
    fit->unseen.private_bytes -= private_bytes;
    fit->unseen.shared_bytes -= shared_bytes;
    fit->unseen.orphaned_bytes -= orphaned_bytes;
}

static struct fit fit_samples(const struct replay *replay, const struct image *image)
{
    struct heap pool = {.sample_gap_bytes = max_u64(image->sample_bytes, image->usage.sample_bytes),
                        .has_unseen_blocks = image->has_unseen_blocks};
    struct fit fit = {.private_heap = pool, .shared_heap = pool};
    fit.private_heap.released_bytes = image->usage.released_bytes;
    TABLE_FOR_EACH (struct holding_record, row, &image->holdings) {
        enum site_role role = catalog_site(replay->catalog, row->site)->role;
        if (role == ROLE_POOL) {
            fit.private_heap.measured_bytes += row->private_bytes;
            fit.shared_heap.measured_bytes += row->shared_bytes;
            fit.orphaned_bytes += row->orphaned_bytes;
            fit.family = row->origin;
        } else if (role == ROLE_SAMPLED) {
            fit.private_heap.sampled_bytes += row->private_bytes;
            fit.shared_heap.sampled_bytes += row->shared_bytes;
        } else if (role == ROLE_UNSEEN_MAPPING) {
            fit.unseen = *row;
        }
    }
    move_unseen_to_heap(&fit);
    fit.private_split = heap_split(&fit.private_heap);
    fit.shared_split = heap_split(&fit.shared_heap);
    return fit;
}

static void add_rest_of_heap(view_list *views, const struct image *image, const struct fit *fit)
{
    const char *unsampled =
        image->has_unseen_blocks ? "heap blocks that were not recorded" : "small blocks, too few to sample";
    const struct {
        enum kind kind;
        const char *name;
        uint64_t private_bytes, shared_bytes;
    } parts[] = {
        {KIND_ALLOCATOR_FREE, "freed, but kept by malloc", fit->private_split.free_bytes, fit->shared_split.free_bytes},
        {KIND_HEAP, unsampled, fit->private_split.unsampled_bytes, fit->shared_split.unsampled_bytes},
    };
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        vector_push(views, (struct view){
                               hash_pair(parts[i].kind, fit->family),
                               image->id,
                               fit->family == image->id,
                               false,
                               parts[i].private_bytes,
                               parts[i].shared_bytes,
                               {parts[i].kind, NULL, intern_text(parts[i].name), SUBJECT_UNSAMPLED, .pid = image->pid},
                               scale(parts[i].shared_bytes, fit->orphaned_bytes, fit->shared_heap.measured_bytes)});
}

static const char *name_of_process(const struct image *image, const char *program)
{
    return intern_format("%s (%s)", program ? program : "a process",
                         image->flags & PROCESS_OUTSIDER ? "another process" : "not traced");
}

static void add_portions(struct ledger *ledger, const struct replay *replay, const struct holder *share,
                         const struct portions *portions)
{
    if (!portions || !holder_lacks_line(share))
        return;
    uint64_t rest_bytes = portions->bytes, key = share_key(share);
    for (size_t i = 0; i < portions->count; i++)
        rest_bytes = excess(rest_bytes, portions->items[i].bytes);
    vector_push(&ledger->portions, (struct share_portion){key, rest_bytes, NULL});
    for (const struct portion *portion = portions->items; portion < portions->items + portions->count; portion++)
        vector_push(&ledger->portions,
                    (struct share_portion){key, portion->bytes, stack_resolve(replay->catalog, portion->stack_id)});
}

static void add_activity(struct ledger *ledger, const struct replay *replay, const struct image *image, bool with_line)
{
    FOR_EACH (thread, &image->activity.threads) {
        const struct stack *stack =
            thread->listed_us >= image->activity.look_us ? stack_resolve(replay->catalog, thread->stack_id) : NULL;
        if (stack)
            vector_push(&ledger->threads, *thread)->stack = stack;
    }
    vector_append(&ledger->inputs, &image->activity.inputs);
    struct running_line seen = with_line ? replay_running_line(replay, image, 0) : (struct running_line){0};
    const struct stack *running = stack_resolve(replay->catalog, seen.stack_id);
    if (!running)
        return;
    uint64_t main_key = seen.line.main_key, waiting_id = replay_running_line(replay, image, main_key).stack_id;
    vector_push(&ledger->lines,
                (struct process_line){image->pid, running, main_key, stack_resolve(replay->catalog, waiting_id)});
}

static void add_views(view_list *views, struct ledger *ledger, const struct replay *replay, const struct image *image)
{
    struct fit fit = fit_samples(replay, image);
    TABLE_FOR_EACH (struct holding_record, held, &image->holdings) {
        bool is_unseen = held->site == fit.unseen.site && held->origin == fit.unseen.origin;
        const struct holding_record *row = is_unseen ? &fit.unseen : held;
        enum site_role role = catalog_site(replay->catalog, row->site)->role;
        if (role == ROLE_POOL || (role == ROLE_MEMTRACE && !image->id && !replay->is_of_cgroup))
            continue;
        const struct image *owner = image->id ? image : replay_image(replay, row->origin);
        struct view view = {row->site << 40 ^ row->origin,
                            image->id,
                            row->origin == image->id,
                            role <= ROLE_BREAK || role == ROLE_STATIC || role == ROLE_PINNED,
                            row->private_bytes,
                            row->shared_bytes,
                            share_of_site(replay->catalog, row->site, owner ? owner->pid : 0),
                            row->orphaned_bytes};
        view.share.requested_bytes = row->requested_bytes;
        view.share.blocks = row->blocks;
        view.share.raw_bytes = row->private_bytes + row->shared_bytes;
        view.share.fill_per_mille = row->fill_per_mille;
        view.share.threads = row->threads;
        view.share.threads_bytes = row->threads > 1 ? view.share.raw_bytes : 0;
        view.share.room_bytes = row->requested_bytes && role != ROLE_SHARED
                                    ? excess(row->requested_bytes, view.share.raw_bytes)
                                    : UNBOUNDED_ROOM_BYTES;
        if (role == ROLE_SAMPLED) {
            view.private_bytes =
                scale(row->private_bytes, fit.private_split.sampled_bytes, fit.private_heap.sampled_bytes);
            view.shared_bytes = scale(row->shared_bytes, fit.shared_split.sampled_bytes, fit.shared_heap.sampled_bytes);
            view.orphaned_bytes =
                scale(row->orphaned_bytes, fit.shared_split.sampled_bytes, fit.shared_heap.sampled_bytes);
        }
        driver_pages_mark(&view.share, catalog_site(replay->catalog, row->site), row);
        if (role == ROLE_PROCESS)
            view.share.name = name_of_process(image, view.share.name);
        add_portions(ledger, replay, &view.share, replay_portions(image, held));
        vector_push(views, view);
    }
    if (fit.family)
        add_rest_of_heap(views, image, &fit);
}

/* Within one key, the process that allocated comes first, or failing that the eldest. */
static int by_key(const void *a, const void *b)
{
    const struct view *first = a, *second = b;
    int order = compare_u64(first->key, second->key);
    order = order ? order : second->is_origin - first->is_origin;
    return order ? order : compare_u64(first->image, second->image);
}

static void add_share(holder_list *shares, struct holder share, uint64_t resident_bytes, uint64_t raw_bytes)
{
    share.resident_bytes = resident_bytes;
    share.raw_bytes = raw_bytes;
    if (resident_bytes || share.requested_bytes || share.kind == KIND_COPY_ON_WRITE)
        vector_push(shares, share);
}

/* Shared pages count once, as the largest view of those that the eldest has and of those that it has not. A relative's
 * private pages are copies as far as the first process has pages that it does not share; beyond that they are what it
 * wrote into an empty block. */
static void add_family(holder_list *shares, const struct view *first, const struct view *end)
{
    uint64_t original_bytes = first->private_bytes + first->shared_bytes;
    uint64_t orphaned_bytes = first->orphaned_bytes, common_bytes = excess(first->shared_bytes, orphaned_bytes);
    add_share(shares, first->share, original_bytes, first->share.is_sampled ? first->share.raw_bytes : original_bytes);
    for (const struct view *view = first + 1; view < end; view++) {
        uint64_t own_common_bytes = excess(view->shared_bytes, view->orphaned_bytes);
        uint64_t bytes =
            view->private_bytes + excess(own_common_bytes, common_bytes) + excess(view->orphaned_bytes, orphaned_bytes);
        /* Samples are fitted to each process's heap, so two views of them do not compare. */
        uint64_t unshared_bytes = excess(original_bytes, view->share.is_sampled ? 0 : own_common_bytes);
        uint64_t copied_bytes = view->can_be_copied ? min_u64(bytes, unshared_bytes) : 0;
        common_bytes = max_u64(common_bytes, own_common_bytes);
        orphaned_bytes = max_u64(orphaned_bytes, view->orphaned_bytes);
        struct holder own = view->share, copies = {KIND_COPY_ON_WRITE,
                                                   own.stack,
                                                   own.name,
                                                   own.subject,
                                                   .room_bytes = view->shared_bytes,
                                                   .is_sampled = own.is_sampled,
                                                   .pid = own.pid};
        if (copied_bytes)
            add_share(shares, copies, copied_bytes, copied_bytes);
        if (bytes > copied_bytes) {
            own.requested_bytes = excess(own.requested_bytes, original_bytes);
            add_share(shares, own, bytes - copied_bytes, bytes - copied_bytes);
        }
    }
}

static void add_kernel(holder_list *shares, const struct replay *replay, uint64_t page_table_bytes)
{
    const struct reading_record *reading = &replay->reading;
    uint64_t left_bytes = replay->is_of_cgroup ? reading->kernel_bytes : page_table_bytes;
    const struct {
        enum subject subject;
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {SUBJECT_SOCKETS, "kernel (sockets)", replay->is_of_cgroup ? reading->socket_bytes : 0},
        {SUBJECT_PAGE_TABLES, "kernel (page tables)",
         replay->is_of_cgroup && reading->page_table_bytes ? reading->page_table_bytes : page_table_bytes},
        {SUBJECT_SLAB, "kernel (slab, stacks, pipes)", UINT64_MAX},
    };
    for (size_t i = 0; i < LENGTH_OF(parts); i++) {
        uint64_t bytes = min_u64(parts[i].bytes, left_bytes);
        add_share(shares,
                  (struct holder){KIND_KERNEL, NULL, intern_text(parts[i].name), parts[i].subject,
                                  .room_bytes = UNBOUNDED_ROOM_BYTES},
                  bytes, bytes);
        left_bytes -= bytes;
    }
}

/* Takes what the holders have above the kernel's figure from those of one kind. */
static void discount(struct ledger *ledger, enum kind kind, uint64_t most_bytes)
{
    uint64_t over_bytes = min_u64(excess(holders_resident_bytes(&ledger->shares), ledger->bytes), most_bytes);
    uint64_t kind_bytes =
        over_bytes > MIB + percent_of(ledger->bytes, NOISE_PERCENT) ? ledger_kind_bytes(ledger, kind) : 0;
    FOR_EACH (share, &ledger->shares)
        if (share->kind == kind)
            share->resident_bytes -= scale(share->resident_bytes, min_u64(over_bytes, kind_bytes), kind_bytes);
}

/* Pages given back with MADV_FREE stay mapped, but the kernel counts them as cache. Only allocators do that. */
static void discount_lazily_freed(struct ledger *ledger)
{
    discount(ledger, KIND_ALLOCATOR_FREE, ledger->cache_bytes);
    discount(ledger, KIND_MMAP, ledger->cache_bytes);
}

/* The kernel counts each process's pages, but not how many of them are its own. That is probed. */
static void discount_copies(struct ledger *ledger)
{
    enum { ERROR_SHARE = 32 }; /* of what a process shares: a few of its probes */
    uint64_t shared_bytes = 0;
    FOR_EACH (share, &ledger->shares)
        shared_bytes += share->kind == KIND_COPY_ON_WRITE ? share->room_bytes : 0;
    discount(ledger, KIND_COPY_ON_WRITE, shared_bytes / ERROR_SHARE);
}

static bool is_counted(const struct replay *replay, const struct image *image)
{
    if (replay->meter.limit->image)
        return image->id == replay->meter.limit->image;
    return replay->is_of_cgroup || !(image->flags & PROCESS_OUTSIDER);
}

static void release(struct holder *share, const struct change *change)
{
    uint64_t kept_bytes = excess(share->requested_bytes, change->released_bytes);
    share->resident_bytes =
        min_u64(share->resident_bytes, max_u64(excess(share->resident_bytes, change->released_bytes),
                                               scale(share->resident_bytes, kept_bytes, share->requested_bytes)));
    share->raw_bytes = share->resident_bytes;
    share->requested_bytes = kept_bytes;
    share->room_bytes = excess(kept_bytes, share->resident_bytes);
    share->blocks = excess(share->blocks, change->released_blocks);
}

/* A block that was resized has only grown or shrunk by the difference. */
static struct change net_change(struct change change)
{
    uint64_t kept_bytes = change.is_resized ? min_u64(change.added_bytes, change.released_bytes) : 0;
    change.added_bytes -= kept_bytes;
    change.released_bytes -= kept_bytes;
    change.added_blocks = excess(change.added_blocks, kept_bytes > 0);
    change.released_blocks = excess(change.released_blocks, kept_bytes > 0);
    return change;
}

static void apply_changes(struct ledger *ledger, const struct replay *replay, uint64_t until_us)
{
    struct table changes = replay_changes_until(replay, until_us), releases = TABLE_OF(struct change);
    size_t measured_count = ledger->shares.count;
    TABLE_FOR_EACH (struct change, gross, &changes) {
        struct change change = net_change(*gross);
        const struct image *image = replay_image(replay, change.image);
        if (!image || !is_counted(replay, image))
            continue;
        struct holder share = share_of_site(replay->catalog, change.site, image->pid);
        if (change.released_bytes && !share.is_sampled)
            *(struct change *)table_at(&releases, share_key(&share)) = change;
        share.requested_bytes = share.room_bytes = change.added_bytes;
        share.blocks = change.added_blocks;
        if (change.added_bytes)
            vector_push(&ledger->shares, share);
    }
    for (size_t i = 0; i < measured_count; i++) {
        struct holder *share = &ledger->shares.items[i];
        struct change *change =
            share->requested_bytes && !share->is_sampled ? table_find(&releases, share_key(share)) : NULL;
        if (change) {
            release(share, change);
            table_remove(&releases, change);
        }
    }
    table_free(&changes);
    table_free(&releases);
}

static struct ledger unsettled_ledger(const struct replay *replay, bool with_lines)
{
    const struct point *point = &replay->point;
    struct ledger ledger = {point->time_us,
                            point->used_bytes,
                            .user_us = replay->user_us,
                            .drift_bytes = replay->meter.drift_bytes,
                            .cache_bytes = point->cache_bytes,
                            .swap_bytes = point->swap_bytes,
                            .splits = replay->splits};
    view_list views = {0};
    uint64_t page_table_bytes = 0;
    TABLE_FOR_EACH (struct image, image, &replay->images) {
        if (is_counted(replay, image)) {
            add_views(&views, &ledger, replay, image);
            add_activity(&ledger, replay, image, with_lines);
            page_table_bytes += image->usage.page_table_bytes;
        }
    }
    vector_sort(&views, by_key);
    for (size_t first = 0, end = 0; first < views.count; first = end) {
        while (end < views.count && views.items[end].key == views.items[first].key)
            end++;
        add_family(&ledger.shares, views.items + first, views.items + end);
    }
    vector_free(&views);
    if (!replay->meter.limit->image)
        add_kernel(&ledger.shares, replay, page_table_bytes);
    driver_pages_fit(&ledger);
    discount_lazily_freed(&ledger);
    discount_copies(&ledger);
    return ledger;
}

struct ledger ledger_from_snapshot(const struct replay *replay)
{
    struct ledger ledger = unsettled_ledger(replay, false);
    ledger_settle(&ledger);
    return ledger;
}

struct ledger ledger_with_changes(const struct replay *replay, uint64_t until_us)
{
    struct ledger ledger = unsettled_ledger(replay, true);
    apply_changes(&ledger, replay, until_us);
    ledger_settle(&ledger);
    return ledger;
}
