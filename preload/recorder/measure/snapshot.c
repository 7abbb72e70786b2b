#include "recorder/measure/snapshot.h"

#include <unistd.h>

#include "recorder/ingest/block_records.h"
#include "recorder/ingest/events.h"
#include "recorder/ingest/processes.h"
#include "recorder/ingest/sites.h"
#include "recorder/measure/process_scan.h"
#include "recorder/measure/shared_memory.h"
#include "recorder/measure/untraced.h"
#include "recorder/output/trace.h"

#define DRAIN_EVERY_US (20 * MILLISECOND_US)

/* What belongs to no one process. */
static struct table job_measured = {.value_size = sizeof(struct holding)},
                    job_written = {.value_size = sizeof(struct holding)};

/* The job's shared memory and the node's, at the last snapshot. */
static struct {
    uint64_t job_bytes, node_bytes, first_node_bytes;
    bool is_filling; /* the job's part made most of the last rise */
} shmem;

static uint64_t taken_us, written_us; /* when the last of each began */

static void read_stat(struct process *process)
{
    if (read_process_stat(process->visible_thread, &process->stat) && !process->stat.is_exiting)
        return;
    pid_t thread = process->stat.threads > 1 ? find_live_thread(process->pid) : 0;
    process->visible_thread = thread ? thread : process->pid;
    if (!thread || !read_process_stat(thread, &process->stat))
        process->stat.is_exiting = true;
}

/* A process need not be measured again if neither it nor a relative has touched a page or made a call. */
static struct table read_family_activity(void)
{
    struct table activity = TABLE_OF(uint64_t);
    PROCESS_FOR_EACH (process) {
        read_stat(process);
        const struct process_stat *stat = &process->stat;
        *(uint64_t *)table_at(&activity, process->family) +=
            hash_pair(hash_pair(stat->faults, stat->resident_pages),
                      hash_pair(stat->address_bytes, process->events ^ (uint64_t)process->id << 40));
    }
    return activity;
}

/* Returns false if the process has gone. It may be replaced by a new entry. */
static bool measure(struct process *process, uint64_t activity_hash)
{
    enum scan_result result = process->flags & PROCESS_TRACED ? process_scan(process) : SCAN_UNREADABLE;
    if (result == SCAN_REPLACED)
        process = process_add_untraced(process->pid, 0, NULL);
    bool is_there = result == SCAN_DONE || (result != SCAN_GONE && untraced_measure(process));
    if (!is_there)
        table_clear(&process->measured);
    if (is_there && result == SCAN_UNREADABLE && (process->flags & PROCESS_TRACED) && !process->has_untraced_note &&
        process->memory.anonymous_bytes > 4 * MIB) {
        process->has_untraced_note = true;
        trace_note(process->id, NOTE_UNTRACED, 0,
                   "its pages cannot be read, as it has changed its user or is not dumpable");
    }
    blocks_write_new(&process->space, written_us, false);
    process->activity_hash = is_there ? activity_hash : 0;
    process->is_measured = true;
    process->snapshot_faults = process->stat.faults;
    return is_there;
}

/* A snapshot of many large processes takes long enough for the others' rings to fill. */
static void keep_rings_moving(void)
{
    static uint64_t drained_us;
    if (trace_now_us() < max_u64(drained_us, taken_us) + DRAIN_EVERY_US)
        return;
    PROCESS_FOR_EACH (process) {
        const struct ring_reader *reader = &process->reader;
        if (reader->ring && reader->ring->head - reader->tail > reader->capacity_words / 2)
            events_drain(process, false);
    }
    drained_us = trace_now_us();
}

static uint64_t rings_bytes(void)
{
    uint64_t bytes = 0;
    PROCESS_FOR_EACH (process)
        bytes += ring_reader_resident_bytes(&process->reader);
    return bytes;
}

void snapshot_start(void)
{
    shmem.node_bytes = shmem.first_node_bytes = read_node_memory("Shmem");
}

/* Without a cgroup's figure: the job can have filled no more than the node has gained, and than it has written. */
static uint64_t possible_shmem_bytes(uint64_t gained_bytes)
{
    static uint64_t most_written_bytes;
    uint64_t written_bytes = 0;
    if (gained_bytes > most_written_bytes + MIB)
        PROCESS_FOR_EACH (process)
            written_bytes += process->flags & PROCESS_OUTSIDER ? 0 : read_process_written_bytes(process->pid);
    most_written_bytes = max_u64(most_written_bytes, written_bytes);
    return min_u64(gained_bytes, most_written_bytes);
}

static void measure_shared_memory(const struct reading_record *cgroup, uint64_t ring_bytes)
{
    uint64_t node_bytes = read_node_memory("Shmem"),
             gained_bytes = excess(node_bytes, shmem.first_node_bytes + ring_bytes);
    uint64_t job_bytes = cgroup ? shared_memory_end(&job_measured, excess(cgroup->shmem_bytes, ring_bytes), 0)
                                : shared_memory_end(&job_measured, UINT64_MAX, possible_shmem_bytes(gained_bytes));
    shmem.is_filling = excess(job_bytes, shmem.job_bytes) > MIB + excess(node_bytes, shmem.node_bytes) / 2;
    shmem.job_bytes = job_bytes;
    shmem.node_bytes = node_bytes;
}

/* Between snapshots only the node's figure can be read. A fall counts as the job's, so that no false peak arises. */
static uint64_t estimate_shared_memory(void)
{
    uint64_t node_bytes = shmem.job_bytes > MIB ? read_node_memory("Shmem") : shmem.node_bytes;
    return excess(shmem.job_bytes, excess(shmem.node_bytes, node_bytes)) +
           (shmem.is_filling ? min_u64(excess(node_bytes, shmem.node_bytes), shmem.job_bytes) : 0);
}

bool snapshot_guesses_shared_memory(void)
{
    return shmem.is_filling;
}

bool snapshot_take(const struct reading_record *cgroup)
{
    taken_us = trace_now_us();
    uint64_t large_bytes = 2 * MIB + (cgroup ? cgroup->used_bytes : snapshot_own_bytes(false)) / 32;
    untraced_discover(cgroup);
    shared_memory_begin();
    struct table activity = read_family_activity();
    bool is_whole = true;
    for (struct process *process = processes, *next; process && is_whole; process = next) {
        next = process->next;
        uint64_t activity_hash = *(uint64_t *)table_at(&activity, process->family);
        if (activity_hash == process->activity_hash && !process->has_shared_mappings && !process->stat.is_exiting)
            continue;
        uint64_t known_bytes = process->memory.anonymous_bytes + process->memory.shmem_bytes;
        is_whole = measure(process, activity_hash) || known_bytes < large_bytes;
        keep_rings_moving();
    }
    table_free(&activity);
    if (!is_whole)
        return false;

    table_clear(&job_measured);
    uint64_t ring_bytes = rings_bytes();
    measure_shared_memory(cgroup, ring_bytes);
    if (cgroup)
        ((struct holding *)table_at(&job_measured, holding_key(site_for(ROLE_MEMTRACE, 0, NULL, NULL), 0)))
            ->private_bytes = untraced_memtrace_bytes() + ring_bytes;
    return true;
}

static void write_holding(uint32_t process, uint64_t key, const struct holding *holding)
{
    trace_write(RECORD_HOLDING, &(struct holding_record){process, key >> 32, key & UINT32_MAX, holding->private_bytes,
                                                         holding->shared_bytes, holding->requested_bytes,
                                                         holding->blocks, holding->orphaned_bytes});
}

/* Afterwards `written` is what was measured, and `measured` is empty. */
static void write_changes(uint32_t process, struct table *measured, struct table *written)
{
    TABLE_FOR_EACH (struct holding, old, written)
        if (!table_find(measured, table_key(old)))
            write_holding(process, table_key(old), &(struct holding){0});
    TABLE_FOR_EACH (struct holding, holding, measured) {
        const struct holding *old = table_find(written, table_key(holding));
        if (!old || memcmp(old, holding, sizeof *old) != 0)
            write_holding(process, table_key(holding), holding);
    }
    table_free(written);
    *written = *measured;
    *measured = TABLE_OF(struct holding);
}

static void write_process(struct process *process)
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
                                 memory->cpus};
    if (memcmp(&usage, &process->written_usage, sizeof usage) != 0)
        trace_write(RECORD_USAGE, &usage);
    process->written_usage = usage;
    write_changes(process->id, &process->measured, &process->written);
    process->is_measured = false;
}

void snapshot_write(const struct reading_record *reading)
{
    PROCESS_FOR_EACH (process)
        if (process->is_measured)
            write_process(process);
    write_changes(0, &job_measured, &job_written);
    trace_write(RECORD_READING, reading);
    trace_write(RECORD_SNAPSHOT, &(struct snapshot_record){reading->time_us});
    /* Blocks that came during the snapshot are in no holding, and a reader takes only those after a snapshot as new. */
    snapshot_write_late_blocks(false);
    written_us = taken_us;
}

void snapshot_write_late_blocks(bool with_samples)
{
    PROCESS_FOR_EACH (process)
        blocks_write_new(&process->space, written_us, with_samples);
}

struct family_pages {
    uint64_t with_eldest_bytes, orphaned_bytes;
};

/* Of the pages that a family shares, with its eldest or without, the largest view is taken to hold the others. Until
 * its first snapshot, all of a child of fork counts as shared. */
uint64_t snapshot_own_bytes(bool refresh)
{
    struct table shared_by_family = TABLE_OF(struct family_pages);
    uint64_t total = refresh ? estimate_shared_memory() : shmem.job_bytes;
    PROCESS_FOR_EACH (process) {
        struct process_memory memory = {0};
        if (process->flags & PROCESS_OUTSIDER)
            continue;
        if (refresh &&
            (read_process_memory(process->visible_thread, &memory) || process->visible_thread == process->pid))
            process_update_memory(process, &memory);
        bool is_new_copy = (process->flags & PROCESS_FORKED) && !process->activity_hash;
        uint64_t anonymous = process->memory.anonymous_bytes,
                 shared = is_new_copy ? anonymous : min_u64(process->shared_bytes, anonymous);
        total += anonymous - shared + process->memory.page_table_bytes;
        if (shared && !is_new_copy && (process->flags & PROCESS_TRACED)) {
            struct family_pages *most = table_at(&shared_by_family, process->family);
            uint64_t orphaned = min_u64(process->orphaned_bytes, shared);
            total += excess(shared - orphaned, most->with_eldest_bytes) + excess(orphaned, most->orphaned_bytes);
            *most = (struct family_pages){max_u64(most->with_eldest_bytes, shared - orphaned),
                                          max_u64(most->orphaned_bytes, orphaned)};
        }
    }
    table_free(&shared_by_family);
    return total;
}

uint64_t snapshot_own_doubt_bytes(void)
{
    uint64_t faults = 0;
    PROCESS_FOR_EACH (process) {
        struct process_stat stat;
        if (process_family_size(process) < 2 || !read_process_stat(process->visible_thread, &stat))
            continue;
        faults += excess(stat.faults, process->snapshot_faults);
        if (!process->activity_hash) /* what a new child has added is not counted yet, and huge pages take few faults */
            faults += excess(stat.resident_pages, process_eldest(process)->stat.resident_pages);
    }
    return faults * (uint64_t)getpagesize() + distance(read_node_memory("Shmem"), shmem.node_bytes);
}
