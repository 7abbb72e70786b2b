#include "recorder/writers/writers.h"

#include <errno.h>
#include <pthread.h>

#include "recorder/writers/fault_site.h"

#define LEAST_PEAK_BYTES (16 * MIB)               /* a job that stays smaller never pays for any of this */
#define SMALL_PEAK_BYTES (128 * MIB)              /* nor one that stays below this, and below its LIMIT_SHARE */
#define AFTER_PEAK_US (200 * MILLISECOND_US)      /* spans the polls at which a slow rise sets no peak */
#define LINGER_US (2 * SECOND_US)                 /* a job that grows in steps is not let go between them */
#define SEARCH_EVERY_US (4 * MILLISECOND_US)      /* sooner, a thread has done too little to tell */
#define MAP_LIFE_NS SECOND_NS                     /* a library may be unloaded, and another take its place */
#define MOST_CREDIT_NS (5 * MILLISECOND_NS)       /* of each of the two budgets */
#define CREDIT_PER_LIMIT_NS (20 * MILLISECOND_NS) /* earned once, on the way up: the last steps matter most */
#define PREPARING_STACK_BYTES (256 * KIB)         /* for dlopen */

enum {
    CPU_SHARE = 1000,    /* searching for threads and unwinding each get one part in this many */
    LIMIT_SHARE = 64,    /* one part in this many: the rest takes longer to fill than this takes to start */
    MOST_UNWRITTEN = 64, /* records; more writers than that between two snapshots are noise */
};

void writers_start(struct writers *writers, struct processes *processes)
{
    writers->processes = processes;
    writers->busy = busy_threads_new();
    writers->unwritten = TABLE_OF(struct writer_record);
    writers->search_credit_ns = writers->unwind_credit_ns = MOST_CREDIT_NS;
}

static const char *reason_for(int error)
{
    switch (error) {
    case EACCES:
        return "perf_event_open is forbidden (kernel.perf_event_paranoid is above 2, or a security policy)";
    case EPERM:
        return "perf_event_open is forbidden (by a container's filter or a security policy)";
    case ENOMEM:
        return "no memory may be locked for the samples (ulimit -l, kernel.perf_event_mlock_kb)";
    case EMFILE:
        return "the recorder has no descriptor left (ulimit -n)";
    default:
        return "perf_event_open cannot sample page faults here";
    }
}

/* Both steps can take long, so they run in a thread of their own while the polling goes on. */
static void *prepare(void *context)
{
    struct writers *writers = context;
    writers->unwinder = unwinder_load(&writers->failure);
    int error = writers->unwinder ? fault_rings_prepare(&writers->sees_kernel) : 0;
    if (error)
        writers->failure = reason_for(error);
    writers->state = writers->unwinder && !error ? WRITERS_READY : WRITERS_FAILED;
    return NULL;
}

static void start_preparing(struct writers *writers)
{
    writers->state = WRITERS_PREPARING;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PREPARING_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, prepare, writers) != 0) {
        writers->failure = "the recorder could not start a thread (ulimit -u)";
        writers->state = WRITERS_FAILED;
    }
    pthread_attr_destroy(&attributes);
}

static void note_once(struct writers *writers, const char *reason)
{
    if (!writers->has_note)
        trace_note(writers->processes->trace, 0, NOTE_WRITERS_UNAVAILABLE, 0, reason);
    writers->has_note = true;
}

static void let_go(struct writers *writers, struct followed_thread *thread)
{
    if (!thread->process)
        return;
    fault_ring_close(&thread->ring);
    if (--thread->process->threads == 0)
        code_map_free(writers->unwinder, &thread->process->map);
    *thread = (struct followed_thread){0};
}

/* NULL once the image has ended. */
static const struct process *process_of(const struct writers *writers, const struct followed_thread *thread)
{
    const struct process *process = thread->process ? process_find(writers->processes, thread->process->map.pid) : NULL;
    return process && process->id == thread->process->id ? process : NULL;
}

static struct followed_process *followed_process_for(struct writers *writers, const struct process *process)
{
    struct followed_process *unused = NULL;
    for (struct followed_process *slot = writers->followed; slot < writers->followed + FOLLOWED_THREADS; slot++) {
        if (slot->threads && slot->id == process->id)
            return slot;
        unused = slot->threads ? unused : slot;
    }
    if (unused) {
        *unused = (struct followed_process){.id = process->id, .map = {.pid = process->pid, .regions = regions_new()}};
        code_map_read(writers->unwinder, &unused->map);
    }
    return unused;
}

/* Takes a free slot, or that of a thread which has done less than half as much. */
static void follow(struct writers *writers, const struct busy_thread *busy)
{
    struct followed_thread *slot = writers->threads;
    for (struct followed_thread *other = writers->threads; other < writers->threads + FOLLOWED_THREADS; other++) {
        if (other->id == busy->thread)
            return;
        if (slot->process && (!other->process || other->pages < slot->pages))
            slot = other;
    }
    if (slot->process && busy->pages <= 2 * slot->pages)
        return;
    let_go(writers, slot);
    int error = fault_ring_open(&slot->ring, busy->thread, writers->sees_kernel);
    if (error) {
        /* A thread may have ended, and a process may have made itself unreadable. */
        if (!writers->has_followed && error != ESRCH && error != EACCES)
            note_once(writers, reason_for(error));
        return;
    }
    writers->has_followed = true;
    slot->id = busy->thread;
    slot->pages = busy->pages;
    slot->process = followed_process_for(writers, busy->process);
    slot->process->threads++;
}

static void choose_threads(struct writers *writers)
{
    busy_threads_find(&writers->busy, writers->processes);
    for (struct followed_thread *thread = writers->threads; thread < writers->threads + FOLLOWED_THREADS; thread++) {
        thread->pages = 0;
        FOR_EACH (busy, &writers->busy.found)
            thread->pages += busy->thread == thread->id ? busy->pages : 0;
    }
    for (size_t i = 0; i < min_u64(writers->busy.found.count, FOLLOWED_THREADS); i++)
        follow(writers, &writers->busy.found.items[i]);
}

/* Samples that were taken at one instruction and depth, in one site's memory. The newest is unwound for all. */
struct group {
    uint64_t key, newest, faults;
    uint32_t site;
};

static size_t group_samples(const struct writers *writers, struct followed_thread *thread,
                            const struct process *process, struct group groups[MOST_RING_SAMPLES])
{
    struct fault_ring *ring = &thread->ring;
    uint64_t end = fault_ring_end(ring);
    size_t count = 0;
    struct fault fault, before;
    for (uint64_t number = end; number-- > ring->taken_end && fault_ring_read(ring, number, &fault, NULL);) {
        uint32_t site;
        if (!fault_site(process, &thread->process->map.regions, fault.address,
                        trace_time_us(writers->processes->trace, fault.time_ns), &site))
            continue;
        uint64_t key = hash_add(hash_pair(fault.registers[REGISTER_IP], fault.registers[REGISTER_SP]), site);
        struct group *group = groups;
        while (group < groups + count && group->key != key)
            group++;
        if (group == groups + count)
            groups[count++] = (struct group){.key = key, .newest = number, .site = site};
        group->faults += number && fault_ring_read(ring, number - 1, &before, NULL) ? fault.count - before.count : 1;
    }
    ring->taken_end = end;
    return count;
}

static void take_samples(struct writers *writers, struct followed_thread *thread, size_t most_unwritten)
{
    const struct process *process = process_of(writers, thread);
    if (!process || fault_ring_end(&thread->ring) == thread->ring.taken_end)
        return;
    struct code_map *map = &thread->process->map;
    if (now_ns() - map->read_ns > MAP_LIFE_NS)
        code_map_read(writers->unwinder, map);
    struct group groups[MOST_RING_SAMPLES];
    size_t count = group_samples(writers, thread, process, groups);
    for (const struct group *group = groups; group < groups + count; group++) {
        struct fault fault;
        if (writers->unwritten.count >= most_unwritten ||
            !fault_ring_read(&thread->ring, group->newest, &fault, &writers->stack))
            return;
        uint32_t stack = unwinder_stack(writers->unwinder, map, writers->processes->sites, &fault, &writers->stack);
        if (!stack)
            continue;
        uint64_t key =
            hash_pair((uint64_t)process->id << 32 | (uint32_t)thread->id, (uint64_t)stack << 32 | group->site);
        struct writer_record *record = table_at(&writers->unwritten, key | 1);
        *record = (struct writer_record){
            .time_us = max_u64(record->time_us, trace_time_us(writers->processes->trace, fault.time_ns)),
            .process = process->id,
            .thread = (uint64_t)thread->id,
            .stack = stack,
            .site = group->site,
            .faults = record->faults + group->faults};
    }
}

void writers_write(struct writers *writers)
{
    if (!writers->unwritten.count)
        return;
    TABLE_FOR_EACH (struct writer_record, record, &writers->unwritten)
        trace_write(writers->processes->trace, RECORD_WRITER, record);
    table_clear(&writers->unwritten);
}

void writers_write_last(struct writers *writers)
{
    if (trace_is_congested(writers->processes->trace))
        return;
    for (size_t i = 0; i < FOLLOWED_THREADS; i++)
        take_samples(writers, &writers->threads[i], SIZE_MAX);
    writers_write(writers);
}

static void earn_credit(struct writers *writers, const struct writers_cue *cue, uint64_t now_us)
{
    uint64_t rise_bytes = excess(cue->peak_bytes, writers->earned_peak_bytes);
    int64_t earned_ns = (int64_t)((now_us - writers->earned_us) * MICROSECOND_NS / CPU_SHARE +
                                  scale(CREDIT_PER_LIMIT_NS, rise_bytes, max_u64(cue->limit_bytes, cue->peak_bytes)));
    writers->earned_us = now_us;
    writers->earned_peak_bytes += rise_bytes;
    int64_t *credits[] = {&writers->search_credit_ns, &writers->unwind_credit_ns};
    for (size_t i = 0; i < LENGTH_OF(credits); i++)
        *credits[i] =
            *credits[i] + earned_ns < (int64_t)MOST_CREDIT_NS ? *credits[i] + earned_ns : (int64_t)MOST_CREDIT_NS;
}

static int64_t cpu_ns(void)
{
    return (int64_t)clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void stop_following(struct writers *writers)
{
    for (size_t i = 0; i < FOLLOWED_THREADS; i++)
        let_go(writers, &writers->threads[i]);
    busy_threads_free(&writers->busy);
    unwinder_close_files(writers->unwinder);
    writers->wanted_us = 0;
}

static void sample(struct writers *writers, bool is_wanted, bool is_rising, bool is_near_limit, uint64_t now_us)
{
    if (is_wanted && writers->search_credit_ns > 0 && now_us - writers->searched_us >= SEARCH_EVERY_US) {
        int64_t start_ns = cpu_ns();
        choose_threads(writers);
        writers->searched_us = now_us;
        writers->search_credit_ns -= cpu_ns() - start_ns;
    }
    /* Where the credit is not enough for all, another thread has the first turn each time. */
    for (size_t turn = 0; turn < FOLLOWED_THREADS; turn++) {
        struct followed_thread *thread = &writers->threads[(now_us + turn) % FOLLOWED_THREADS];
        if (!process_of(writers, thread)) {
            let_go(writers, thread);
            continue;
        }
        if (is_rising && writers->unwind_credit_ns > 0 && fault_ring_end(&thread->ring) > thread->ring.taken_end) {
            int64_t start_ns = cpu_ns();
            take_samples(writers, thread, MOST_UNWRITTEN);
            writers->unwind_credit_ns -= cpu_ns() - start_ns;
        }
        if (is_wanted || is_near_limit) /* the last climb may follow a pause */
            fault_ring_pace(&thread->ring, !is_near_limit);
    }
}

void writers_run(struct writers *writers, const struct writers_cue *cue)
{
    uint64_t now_us = trace_now_us(writers->processes->trace);
    bool is_rising = now_us - cue->rising_us < AFTER_PEAK_US;
    bool is_near_limit = cue->peak_bytes > cue->limit_bytes / 2;
    bool is_large = cue->peak_bytes >= clamp_u64(cue->limit_bytes / LIMIT_SHARE, LEAST_PEAK_BYTES, SMALL_PEAK_BYTES);
    /* A job that comes back to an earlier peak may be killed a moment after it has passed that. */
    bool is_wanted = is_large && (is_rising || (cue->is_moving && is_near_limit));
    switch (atomic_load(&writers->state)) {
    case WRITERS_UNTRIED:
        if (is_wanted)
            start_preparing(writers);
        break;
    case WRITERS_FAILED:
        note_once(writers, writers->failure);
        break;
    case WRITERS_READY:
        if (is_wanted)
            writers->wanted_us = now_us;
        else if (writers->wanted_us && now_us - writers->wanted_us > LINGER_US)
            stop_following(writers);
        earn_credit(writers, cue, now_us);
        if (writers->wanted_us)
            sample(writers, is_wanted, is_rising && !trace_is_congested(writers->processes->trace), is_near_limit,
                   now_us);
        break;
    default:
        break;
    }
}
