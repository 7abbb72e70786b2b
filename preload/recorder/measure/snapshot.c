#include "recorder/measure/snapshot.h"

#include <unistd.h>

#include "recorder/ingest/events.h"
#include "recorder/ingest/lifecycle.h"
#include "recorder/linux/elf_file.h"
#include "recorder/linux/pagemap.h"
#include "recorder/measure/process_scan.h"

#define DRAIN_EVERY_US (20 * MILLISECOND_US) /* during a snapshot; sooner than sampled calls fill half a ring */
#define WORTH_NOTE_BYTES (4 * MIB)           /* a smaller process that cannot be read is a helper such as ssh-agent */
#define SHMEM_NOISE_BYTES MIB                /* the node's shared memory moves by this much without the job */
#define LARGE_PROCESS_BYTES (2 * MIB)        /* a snapshot that misses less is still worth writing */

enum { LARGE_PROCESS_SHARE = 32 }; /* and so is one that misses less than this part of the job */

enum { IDLE_RELATIVES = 16 }; /* that one snapshot measures again */

static void read_stat(const struct processes *processes, struct process *process)
{
    if (process_read_stat(processes, process, &process->stat) && !process->stat.is_exiting)
        return;
    pid_t thread = process->stat.threads > 1 ? find_live_thread(process->pid) : 0;
    process->visible_thread = thread ? thread : process->pid;
    if (!thread || !read_process_stat(thread, &process->stat))
        process->stat.is_exiting = true;
}

static void count_user_time(struct snapshots *snapshots, struct process *process)
{
    uint64_t ticks = excess(process->stat.user_ticks, process->measured.user_ticks);
    process->measured.user_ticks += ticks;
    snapshots->user_ticks += process->flags & PROCESS_OUTSIDER ? 0 : ticks;
}

/* Never 0. */
static uint64_t activity_of(const struct process *process)
{
    const struct process_stat *stat = &process->stat;
    return hash_pair(hash_pair(stat->faults, stat->resident_pages),
                     hash_pair(stat->address_bytes, process->events.read)) |
           1;
}

/* It may have filled the limit since it was last read. Its count of faults outlasts its memory. */
static uint64_t likely_size(const struct process *process)
{
    return process->memory.anonymous_bytes + process->memory.shmem_bytes +
           excess(process->stat.faults, process->measured.faults) * (uint64_t)getpagesize();
}

/* Returns false if the process has gone. It may be replaced by a new entry. */
static bool measure(struct snapshots *snapshots, struct process *process)
{
    uint64_t activity_hash = activity_of(process);
    enum scan_result result = process->flags & (PROCESS_TRACED | PROCESS_WATCHED)
                                  ? process_scan(snapshots->processes, &snapshots->shared, &snapshots->regions, process)
                                  : SCAN_UNREADABLE;
    if (result == SCAN_DONE && process->measured.snapshot != snapshots->count)
        huge_pages_measure(&snapshots->shared.huge_pages, process, &snapshots->regions);
    if (result == SCAN_REPLACED || untraced_has_changed_program(process)) {
        process = process_add_untraced(snapshots->processes, process->pid, process->flags & PROCESS_OUTSIDER, NULL);
        result = result == SCAN_DONE ? SCAN_REPLACED : result;
    }
    bool is_there = result == SCAN_DONE || (result != SCAN_GONE && untraced_measure(snapshots->processes, process));
    if (result != SCAN_DONE)
        shared_objects_forget_views(process);
    if (!is_there)
        table_clear(&process->measured.holdings);
    if (is_there && result == SCAN_UNREADABLE && (process->flags & PROCESS_TRACED) && !process->has_untraced_note &&
        process->memory.anonymous_bytes > WORTH_NOTE_BYTES) {
        process->has_untraced_note = true;
        trace_note(snapshots->trace, process->id, NOTE_UNTRACED, 0,
                   "its pages cannot be read, as it has changed its user or is not dumpable");
    }
    space_write_new_blocks(&process->space, snapshots->written_us, NULL);
    if (activity_hash != process->measured.activity_hash)
        process->measured.active_shared_bytes = process->measured.shared_bytes;
    process->measured.snapshot = snapshots->count;
    process->measured.activity_hash = is_there ? activity_hash : 0;
    process->measured.is_unwritten = true;
    process->measured.faults = is_there ? process->stat.faults : process->measured.faults;
    return is_there;
}

/* A snapshot of many large processes takes long enough for the others' rings to fill. */
static void keep_rings_moving(struct snapshots *snapshots)
{
    if (trace_now_us(snapshots->trace) < max_u64(snapshots->drained_us, snapshots->taken_us) + DRAIN_EVERY_US)
        return;
    PROCESS_FOR_EACH (process, snapshots->processes) {
        const struct ring_reader *reader = &process->reader;
        if (reader->ring && reader->ring->head - reader->tail > reader->capacity_words / 2)
            events_drain(snapshots->processes, process, false);
    }
    snapshots->drained_us = trace_now_us(snapshots->trace);
}

/* False if it was large, and has gone. */
static bool measure_in_time(struct snapshots *snapshots, struct process *process, uint64_t large_bytes)
{
    uint64_t size_bytes = likely_size(process);
    bool is_there = measure(snapshots, process);
    keep_rings_moving(snapshots);
    return is_there || size_bytes < large_bytes;
}

/* These have touched a page or made a call. */
static bool measure_active(struct snapshots *snapshots, uint64_t large_bytes)
{
    PROCESS_FOR_EACH (process, snapshots->processes) {
        read_stat(snapshots->processes, process);
        count_user_time(snapshots, process);
    }
    for (struct process *process = snapshots->processes->first, *next; process; process = next) {
        next = process->next;
        const struct measurement *last = &process->measured;
        bool is_idle =
            !last->has_huge_pages && !process->stat.is_exiting && activity_of(process) == last->activity_hash;
        if (!is_idle && !measure_in_time(snapshots, process, large_bytes))
            return false;
    }
    return true;
}

/* For each family, a hash of its members and of what each shared when it was last active. */
static struct table read_sharing(const struct processes *processes)
{
    struct table by_family = TABLE_OF(uint64_t);
    PROCESS_FOR_EACH (process, processes)
        *(uint64_t *)table_at(&by_family, process->family) +=
            hash_pair(process->id, process->measured.active_shared_bytes);
    return by_family;
}

/* What an idle process shares changes only with what others do. In a family it changes alike in all that are idle, so
 * they take turns. */
static bool measure_sharers(struct snapshots *snapshots, uint64_t large_bytes)
{
    struct shared_objects *objects = &snapshots->shared.objects;
    shared_objects_sum_views(objects, snapshots->processes);
    struct table by_family = read_sharing(snapshots->processes);
    bool is_whole = true, has_measured = false;
    for (struct process *process = snapshots->processes->first, *next; process && is_whole; process = next) {
        next = process->next;
        struct measurement *last = &process->measured;
        uint64_t sharing_hash = *(uint64_t *)table_at(&by_family, process->family);
        size_t turns = 1 + process_family_size(snapshots->processes, process) / IDLE_RELATIVES;
        bool is_fresh = last->snapshot == snapshots->count,
             is_outdated = shared_objects_have_outdated(objects, process);
        bool is_due = is_outdated || (!is_fresh && sharing_hash != last->sharing_hash &&
                                      (process->id + snapshots->count) % turns == 0);
        last->sharing_hash = is_due || is_fresh ? sharing_hash : last->sharing_hash;
        process->hints.distrust += is_outdated;
        has_measured |= is_due;
        is_whole = !is_due || measure_in_time(snapshots, process, large_bytes);
    }
    table_free(&by_family);
    if (has_measured)
        shared_objects_sum_views(objects, snapshots->processes);
    return is_whole;
}

static uint64_t rings_bytes(const struct snapshots *snapshots)
{
    uint64_t bytes = 0;
    PROCESS_FOR_EACH (process, snapshots->processes)
        bytes += ring_reader_resident_bytes(&process->reader);
    return bytes;
}

void snapshots_start(struct snapshots *snapshots, struct processes *processes)
{
    snapshots->trace = processes->trace;
    snapshots->processes = processes;
    snapshots->untraced = untraced_new(processes);
    untraced_exempt(&snapshots->untraced, getpid());
    snapshots->regions = regions_new();
    snapshots->regions.lacks_exclusive_bit = pagemap_lacks_exclusive_bit();
    shared_memory_start(&snapshots->shared, processes);
    snapshots->job_measured = snapshots->job_written = TABLE_OF(struct holding);
    snapshots->shmem.node_bytes = read_node_shared_memory();
}

/* Without a cgroup's figure: the job can have filled no more than the tmpfs have gained, and than it has written. */
static uint64_t possible_shmem_bytes(struct snapshots *snapshots)
{
    uint64_t gained_bytes = tmpfs_gained_bytes(&snapshots->shared.tmpfs), written_bytes = 0;
    if (gained_bytes > snapshots->shmem.most_written_bytes + SHMEM_NOISE_BYTES)
        PROCESS_FOR_EACH (process, snapshots->processes)
            written_bytes += process->flags & PROCESS_OUTSIDER ? 0 : read_process_written_bytes(process->pid);
    snapshots->shmem.most_written_bytes = max_u64(snapshots->shmem.most_written_bytes, written_bytes);
    return min_u64(gained_bytes, snapshots->shmem.most_written_bytes);
}

static void measure_shared_memory(struct snapshots *snapshots, const struct reading_record *cgroup, uint64_t ring_bytes)
{
    struct shmem_figures *shmem = &snapshots->shmem;
    uint64_t node_bytes = read_node_shared_memory();
    uint64_t charged_bytes = cgroup ? excess(cgroup->shmem_bytes, ring_bytes) : UINT64_MAX;
    uint64_t possible_bytes = cgroup ? 0 : possible_shmem_bytes(snapshots);
    uint64_t job_bytes =
        shared_memory_end(&snapshots->shared, &snapshots->job_measured, charged_bytes, node_bytes, possible_bytes);
    shmem->is_filling =
        excess(job_bytes, shmem->job_bytes) > SHMEM_NOISE_BYTES + excess(node_bytes, shmem->node_bytes) / 2;
    shmem->job_bytes = job_bytes;
    shmem->node_bytes = node_bytes;
}

/* Between snapshots only the node's figure can be read. A fall counts as the job's, so that no false peak arises. */
static uint64_t estimate_shared_memory(const struct shmem_figures *shmem)
{
    uint64_t node_bytes = shmem->job_bytes > SHMEM_NOISE_BYTES ? read_node_shared_memory() : shmem->node_bytes;
    return excess(shmem->job_bytes, excess(shmem->node_bytes, node_bytes)) +
           (shmem->is_filling ? min_u64(excess(node_bytes, shmem->node_bytes), shmem->job_bytes) : 0);
}

bool snapshot_guesses_shared_memory(const struct snapshots *snapshots)
{
    return snapshots->shmem.is_filling;
}

uint64_t snapshot_pinned_file_bytes(struct snapshots *snapshots)
{
    return pinned_files_update(&snapshots->pinned_files, snapshots->processes, &snapshots->shared, &snapshots->regions);
}

bool snapshot_take(struct snapshots *snapshots, const struct cgroups *cgroups, const struct reading_record *cgroup)
{
    snapshots->taken_us = trace_now_us(snapshots->trace);
    snapshots->count++;
    uint64_t large_bytes = LARGE_PROCESS_BYTES +
                           (cgroup ? cgroup->used_bytes : snapshot_own_bytes(snapshots, false)) / LARGE_PROCESS_SHARE;
    untraced_discover(&snapshots->untraced, cgroups, cgroup);
    shared_memory_begin(&snapshots->shared);
    huge_pages_begin(&snapshots->shared.huge_pages);
    if (!measure_active(snapshots, large_bytes) || !measure_sharers(snapshots, large_bytes))
        return false;

    table_clear(&snapshots->job_measured);
    uint64_t ring_bytes = rings_bytes(snapshots);
    measure_shared_memory(snapshots, cgroup, ring_bytes);
    huge_pages_end(&snapshots->shared.huge_pages, snapshots->processes->sites, cgroup, &snapshots->job_measured);
    if (cgroup) {
        snapshot_pinned_file_bytes(snapshots);
        pinned_files_add(&snapshots->pinned_files, snapshots->processes->sites, &snapshots->job_measured);
        uint32_t site = site_for(snapshots->processes->sites, ROLE_MEMTRACE, 0, NULL, NULL);
        struct holding *own = table_at(&snapshots->job_measured, holding_key(site, 0));
        struct process_memory recorder = {0}; /* read last, as a snapshot can add much to it */
        read_process_memory(getpid(), &recorder);
        own->private_bytes = snapshots->untraced.memtrace_bytes + recorder.anonymous_bytes + ring_bytes;
    }
    return true;
}

/* `holding` may be NULL. */
static struct holding_record record_of(uint32_t process, uint64_t key, const struct holding *holding)
{
    struct holding held = holding ? *holding : (struct holding){0};
    return (struct holding_record){process,           key >> 32,
                                   key & UINT32_MAX,  held.private_bytes,
                                   held.shared_bytes, held.requested_bytes,
                                   held.blocks,       held.orphaned_bytes,
                                   held.threads,      holding_fill_per_mille(&held)};
}

static void write_change(struct trace *trace, uint32_t process, uint64_t key, const struct holding *old,
                         const struct holding *holding)
{
    struct holding_record before = record_of(process, key, old), now = record_of(process, key, holding);
    if (memcmp(&before, &now, sizeof now) != 0)
        trace_write(trace, RECORD_HOLDING, &now);
}

/* Afterwards `written` is what was measured, and `measured` is empty. */
static void write_changes(struct trace *trace, uint32_t process, struct table *measured, struct table *written)
{
    TABLE_FOR_EACH (struct holding, old, written)
        if (!table_find(measured, table_key(old)))
            write_change(trace, process, table_key(old), old, NULL);
    TABLE_FOR_EACH (struct holding, holding, measured)
        write_change(trace, process, table_key(holding), table_find(written, table_key(holding)), holding);
    table_free(written);
    *written = *measured;
    *measured = TABLE_OF(struct holding);
}

static void write_process(struct trace *trace, struct process *process)
{
    const struct process_memory *memory = &process->memory;
    struct usage_record usage = {process->id,
                                 memory->anonymous_bytes,
                                 memory->shmem_bytes,
                                 memory->page_table_bytes,
                                 memory->address_bytes,
                                 memory->data_bytes,
                                 memory->peak_rss_bytes,
                                 process->space.most_sampled_bytes - process->space.sampled_bytes,
                                 memory->cpus,
                                 space_mean_gap_bytes(&process->space)};
    if (memcmp(&usage, &process->written.usage, sizeof usage) != 0)
        trace_write(trace, RECORD_USAGE, &usage);
    process->written.usage = usage;
    write_changes(trace, process->id, &process->measured.holdings, &process->written.holdings);
    process->measured.is_unwritten = false;
}

void snapshot_write(struct snapshots *snapshots, const struct reading_record *reading)
{
    PROCESS_FOR_EACH (process, snapshots->processes)
        if (process->measured.is_unwritten)
            write_process(snapshots->trace, process);
    write_changes(snapshots->trace, 0, &snapshots->job_measured, &snapshots->job_written);
    trace_write(snapshots->trace, RECORD_READING, reading);
    uint64_t user_us = ticks_to_us(snapshots->user_ticks);
    trace_write(snapshots->trace, RECORD_SNAPSHOT, &(struct snapshot_record){reading->time_us, user_us});
    /* Blocks that came during the scans are in no holding, and a reader takes only those after a snapshot as new. */
    snapshot_write_late_blocks(snapshots, false);
    snapshots->written_us = snapshots->taken_us;
}

void snapshot_write_late_blocks(struct snapshots *snapshots, bool with_samples)
{
    PROCESS_FOR_EACH (process, snapshots->processes)
        space_write_new_blocks(&process->space, snapshots->written_us,
                               with_samples ? &process->written.holdings : NULL);
}

struct family_pages {
    uint64_t with_eldest_bytes, orphaned_bytes;
};

/* Of the pages that a family shares, with its eldest or without, the largest view is taken to hold the others. Until
 * its first snapshot, all of a child of fork counts as shared, if it has a relative left. */
uint64_t snapshot_own_bytes(struct snapshots *snapshots, bool refresh)
{
    struct table shared_by_family = TABLE_OF(struct family_pages);
    uint64_t total = refresh ? estimate_shared_memory(&snapshots->shmem) : snapshots->shmem.job_bytes;
    PROCESS_FOR_EACH (process, snapshots->processes) {
        struct process_memory memory = {0};
        if (process->flags & PROCESS_OUTSIDER)
            continue;
        if (refresh && !process_reading_holds(snapshots->processes, process, IDLE_MEMORY) &&
            (process_read_memory(process, &memory) || process->visible_thread == process->pid))
            process_update_memory(process, &memory);
        bool is_new_copy = (process->flags & PROCESS_FORKED) && !process->measured.activity_hash &&
                           process_family_size(snapshots->processes, process) > 1;
        uint64_t anonymous = process->memory.anonymous_bytes,
                 shared = is_new_copy ? anonymous : min_u64(process->measured.shared_bytes, anonymous);
        total += anonymous - shared + process->memory.page_table_bytes;
        if (shared && !is_new_copy && (process->flags & (PROCESS_TRACED | PROCESS_WATCHED))) {
            struct family_pages *most = table_at(&shared_by_family, process->family);
            uint64_t orphaned = min_u64(process->measured.orphaned_bytes, shared);
            total += excess(shared - orphaned, most->with_eldest_bytes) + excess(orphaned, most->orphaned_bytes);
            *most = (struct family_pages){max_u64(most->with_eldest_bytes, shared - orphaned),
                                          max_u64(most->orphaned_bytes, orphaned)};
        }
    }
    table_free(&shared_by_family);
    return total;
}

uint64_t snapshot_own_doubt_bytes(const struct snapshots *snapshots)
{
    uint64_t faults = 0, mapped_bytes = 0, node_bytes = read_node_shared_memory();
    PROCESS_FOR_EACH (process, snapshots->processes) {
        mapped_bytes += excess(process->memory.shmem_bytes, process->written.usage.shmem_bytes);
        struct process_stat stat;
        if (process_family_size(snapshots->processes, process) < 2 ||
            !process_read_stat(snapshots->processes, process, &stat))
            continue;
        faults += excess(stat.faults, process->measured.faults);
        /* What a new child has added is not counted yet, and huge pages take few faults. */
        if (!process->measured.activity_hash)
            faults += excess(stat.resident_pages, process_eldest(snapshots->processes, process)->stat.resident_pages);
    }
    /* What another job releases can hide this one's rise in the node's figure, but not in what it maps. */
    return faults * (uint64_t)getpagesize() + excess(snapshots->shmem.node_bytes, node_bytes) +
           max_u64(excess(node_bytes, snapshots->shmem.node_bytes), mapped_bytes);
}
