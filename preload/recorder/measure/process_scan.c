#include "recorder/measure/process_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/ingest/events.h"
#include "recorder/measure/attribution.h"
#include "recorder/measure/thread_stacks.h"
#include "recorder/measure/watched.h"

#define SUM_SLACK_BYTES MIB         /* the kernel keeps a process's resident size in batches */
#define MUCH_CHANGE_BYTES (8 * MIB) /* less, coming or going during a scan, is not worth a second one */

enum {
    PROBES_PER_PROCESS = 128,  /* so that a scan costs the same at any size, and errs by less than the slack */
    LEAST_SPACING_PAGES = 256, /* closer probes would cost a small process more than they tell */
    MOST_DETAIL = 2,           /* levels; the last costs 64 times the first */
    DETAIL_SHIFT = 3,          /* each level of detail probes 8 times as closely */
    DETAIL_PATIENCE = 32,      /* scans after which a coarser level is tried again */
    SUM_SLACK_SHARE = 100,     /* one part in this many of the resident size is slack too, for the probes' error */
    MUCH_CHANGE_SHARE = 8,     /* in a large process, a change must also be this part of it */
    MOST_REPEATS = 2,          /* for each reason; a busy process never holds still */
};

static void scan_once(struct scan *scan)
{
    struct process *process = scan->process;
    unsigned shift = DETAIL_SHIFT * (process->hints.detail / DETAIL_PATIENCE);
    uint64_t resident_pages = process->memory.anonymous_bytes / (uint64_t)getpagesize();
    scan->pagemap.spacing_pages =
        max_u64(max_u64(resident_pages / PROBES_PER_PROCESS, LEAST_SPACING_PAGES) >> shift, 1);
    scan->pagemap.most_probes = (uint64_t)PROBES_PER_PROCESS << shift;
    scan->pagemap.resident_bytes = process->memory.anonymous_bytes + process->memory.shmem_bytes;
    scan->pagemap.page_table_bytes = process->memory.page_table_bytes;
    scan->pagemap.doubts_probes = shift > 0;
    scan->detail_shift = shift;
    scan->pagemap.excludes_zero_pages = process->hints.has_zero_pages;
    bool has_pages_alone = process_family_size(scan->processes, process) == 1 && !scan->pagemap.sharing;
    scan->turn = has_pages_alone && !process->hints.distrust ? ++process->hints.scans : 0;
    process->hints.distrust -= process->hints.distrust > 0;
    attribute_pages(scan);
}

/* On kernels that cannot point out zero pages, only the process's resident size says how many there are. */
static void discount_zero_pages(struct scan *scan, uint64_t truly_shared_bytes)
{
    struct residency *found = &scan->estimates.sum;
    TABLE_FOR_EACH (struct holding, holding, &scan->process->measured.holdings) {
        holding->shared_bytes = scale(holding->shared_bytes, truly_shared_bytes, found->shared_bytes);
        holding->orphaned_bytes = min_u64(holding->orphaned_bytes, holding->shared_bytes);
    }
    found->orphaned_bytes = min_u64(found->orphaned_bytes, truly_shared_bytes);
    found->shared_bytes = truly_shared_bytes;
}

static uint64_t found_bytes(const struct scan *scan)
{
    return scan->estimates.sum.private_bytes + scan->estimates.sum.shared_bytes;
}

/* Holds the sum against the kernel's own count, which was taken before and after. False if another scan can do better.
 */
static bool reconcile(struct scan *scan, uint64_t before_bytes, uint64_t after_bytes)
{
    struct process *process = scan->process;
    const struct residency *found = &scan->estimates.sum;
    uint64_t least = min_u64(before_bytes, after_bytes), most = max_u64(before_bytes, after_bytes);
    uint64_t tolerance = SUM_SLACK_BYTES + most / SUM_SLACK_SHARE;
    if (scan->estimates.has_trusted && found_bytes(scan) > most + tolerance) {
        process->hints.distrust = DETAIL_PATIENCE;
        return false;
    }
    if (found_bytes(scan) > most + tolerance + estimates_plausible_error_bytes(&scan->estimates) &&
        found->shared_bytes > tolerance) {
        if (!pagemap_knows_zero_pages(&scan->pagemap)) {
            discount_zero_pages(scan, process_family_size(scan->processes, process) > 1 || scan->pagemap.sharing
                                          ? min_u64(excess(least, found->private_bytes), found->shared_bytes)
                                          : 0);
        } else if (!process->hints.has_zero_pages) {
            process->hints.has_zero_pages = true;
            return false;
        }
    }
    unsigned level = process->hints.detail / DETAIL_PATIENCE;
    bool is_off = distance(found_bytes(scan), clamp_u64(found_bytes(scan), least, most)) > tolerance;
    bool is_ambiguous = is_off && estimates_ambiguous_bytes(&scan->estimates) > tolerance;
    if (is_off && level == MOST_DETAIL)
        estimates_recall(&scan->estimates, &process->written.holdings);
    uint64_t true_bytes = clamp_u64(found_bytes(scan), least, most);
    estimates_fit(&scan->estimates, true_bytes);
    is_off = distance(found_bytes(scan), true_bytes) > tolerance;
    if ((is_off || is_ambiguous) && level < MOST_DETAIL) {
        process->hints.detail = (level + 2) * DETAIL_PATIENCE - 1;
        return false;
    }
    if (is_off)
        estimates_fit_unseen(&scan->estimates, true_bytes);
    process->hints.detail -= process->hints.detail > 0;
    return true;
}

static bool has_ring(const struct region_list *list, const struct process *process)
{
    FOR_EACH (region, &list->regions)
        if (region->use == REGION_RING && region->inode == process->reader.inode)
            return true;
    return false;
}

/* Reads the events first and the regions second, so that every known block has its region. */
static enum scan_result prepare(struct processes *processes, struct region_list *list, struct process *process,
                                struct process_memory *memory)
{
    events_drain(processes, process, false);
    if (!process_read_memory(process, memory))
        return SCAN_GONE;
    int fd = open_process_file(process->visible_thread, "maps", O_RDONLY);
    if (fd < 0)
        return errno == EACCES ? SCAN_UNREADABLE : SCAN_GONE;
    bool was_read = regions_read(list, process->visible_thread, fd);
    close(fd);
    /* The list also ends early if the process dies while it is being read. */
    if (was_read && process->reader.ring && !has_ring(list, process))
        return process_read_memory(process, memory) ? SCAN_REPLACED : SCAN_GONE;
    process_update_memory(process, memory);
    return was_read ? SCAN_DONE : SCAN_GONE;
}

static int64_t grown_bytes_of(const struct process *process)
{
    return process->reader.ring ? process->reader.ring->grown_bytes : 0;
}

enum scan_result process_scan(struct processes *processes, struct shared_memory *shared, struct region_list *list,
                              struct process *process)
{
    struct scan scan = {.processes = processes,
                        .shared = shared,
                        .process = process,
                        .pagemap = {.fd = open_process_file(process->visible_thread, "pagemap", O_RDONLY),
                                    .salt = hash_pair(process->id, 0)},
                        .list = list};
    if (scan.pagemap.fd < 0)
        return errno == ESRCH ? SCAN_GONE : SCAN_UNREADABLE;
    const struct process *eldest = process_eldest(processes, process);
    scan.pagemap.eldest_fd = eldest == process ? -1 : open_process_file(eldest->visible_thread, "pagemap", O_RDONLY);
    enum scan_result result = SCAN_DONE;
    struct sharing sharing = {0};
    /* The two reasons to repeat are counted apart, or a block that came during the last scan would stay nobody's. */
    for (unsigned outdated = 0, unreconciled = 0; outdated <= MOST_REPEATS && unreconciled <= MOST_REPEATS;) {
        struct process_memory before, after;
        int64_t grown_bytes = grown_bytes_of(process);
        if ((result = prepare(processes, list, process, &before)) != SCAN_DONE)
            break;
        if (before.may_have_huge_pages)
            huge_pages_mark(&shared->huge_pages, &shared->tmpfs, list);
        thread_stacks_mark(list, process, eldest);
        if (list->lacks_exclusive_bit)
            scan.pagemap.sharing = sharing_read(&sharing, process->visible_thread);
        scan_once(&scan);
        if (scan.pagemap.has_failed || !process_read_memory(process, &after)) {
            result = SCAN_GONE;
            break;
        }
        process_update_memory(process, &after);
        /* Blocks that came or went meanwhile would be taken for free memory, and one that moved for nobody's. */
        uint64_t change = (uint64_t)grown_bytes_of(process) - (uint64_t)grown_bytes,
                 much_bytes = MUCH_CHANGE_BYTES + after.anonymous_bytes / MUCH_CHANGE_SHARE;
        bool is_outdated =
            (!outdated && min_u64(change, -change) > much_bytes) ||
            (process->reader.ring && scan.unclaimed_bytes > process->measured.unclaimed_bytes + much_bytes);
        if (!is_outdated && reconcile(&scan, before.anonymous_bytes, after.anonymous_bytes))
            break;
        outdated += is_outdated;
        unreconciled += !is_outdated;
    }
    if (result == SCAN_DONE && (process->flags & PROCESS_WATCHED))
        watched_split_by_line(processes->sites, process);
    estimates_free(&scan.estimates);
    close(scan.pagemap.fd);
    vector_free(&sharing.regions);
    if (scan.pagemap.eldest_fd >= 0)
        close(scan.pagemap.eldest_fd);
    process->measured.unclaimed_bytes = scan.unclaimed_bytes;
    process->measured.shared_bytes = scan.estimates.sum.shared_bytes;
    process->measured.orphaned_bytes = scan.estimates.sum.orphaned_bytes;
    return result;
}
