#include "recorder/ingest/events.h"

#include <errno.h>
#include <sched.h>
#include <sys/wait.h>

#include "recorder/ingest/marks.h"
#include "recorder/ingest/space_events.h"

#define RECOVERY_BYTES (4 * MIB) /* after a refusal, smaller blocks may be no more than the error's handling */
#define WRITER_PATIENCE_NS (2 * MILLISECOND_NS) /* a writer that takes longer over one event is not running */
#define LEAST_RANGE_BYTES (4 * KIB)             /* the smallest page */

enum {
    RELEASE_EVERY_EVENTS = 512,    /* each release takes a cache line from the writers */
    REFUSALS_PER_SECOND = 64,      /* enough for a search by halving through any address space */
    MAX_PID = 1 << 22,             /* the kernel's PID_MAX_LIMIT */
    UNQUESTIONED_BLOCKS = 1 << 16, /* so few cost the recorder too little to check */
    LEAST_BLOCK_BYTES = 8,         /* the smallest that any allocator gives */
};

/* A program that probes for the largest block, or retries for ever, must not fill the trace. */
static bool may_write_refusal(struct processes *processes, uint64_t time_us)
{
    processes->refusals = time_us / SECOND_US == processes->refusal_second ? processes->refusals + 1 : 0;
    processes->refusal_second = time_us / SECOND_US;
    return processes->refusals < REFUSALS_PER_SECOND;
}

static void write_refusal(struct processes *processes, struct process *process, const struct refusal_event *event)
{
    unsigned flags = event_flags(event->head);
    if (!(flags & BLOCK_URGENT) && process->space.sample_bytes &&
        !may_write_refusal(processes, trace_now_us(processes->trace)))
        return;
    process_refresh_memory(process);
    uint32_t site = site_for_key(processes->sites, space_role_of(flags, event->size), event->stack_key);
    /* Counting takes long where they are many, so it is done only for a process that is waiting. */
    bool counts = event->error == ENOMEM && (flags & BLOCK_URGENT);
    uint64_t mappings = counts ? count_process_mappings(process->visible_thread) : 0, mapper_bytes = 0;
    uint32_t mapper = counts && event->address_limit ? space_largest_mapper(&process->space, &mapper_bytes) : 0;
    trace_write(processes->trace, RECORD_REFUSAL,
                &(struct refusal_record){
                    trace_time_us(processes->trace, event->time_ns), process->id, site, event->size, event->error,
                    process->memory.address_bytes, event->address_limit, process->memory.data_bytes, event->data_limit,
                    mappings, (flags & (BLOCK_THREAD | BLOCK_PINNED)) == BLOCK_THREAD,
                    (flags & (BLOCK_HUGE_PAGES | BLOCK_PINNED)) == BLOCK_HUGE_PAGES, mapper, mapper_bytes});
    if (event->error == ENOMEM || (flags & BLOCK_PINNED))
        process->events.awaits_recovery = true;
}

static void take_note(struct trace *trace, struct process *process, uint64_t code)
{
    if (code == NOTE_PYTHON_UNSUPPORTED || code == NOTE_PYTHON_FREE_THREADED || code == NOTE_R_UNSUPPORTED ||
        code == NOTE_JULIA_UNLISTED || code == NOTE_JAVA)
        trace_note(trace, process->id, (enum note_code)code, 0, NULL);
    if (code == NOTE_JAVA)
        runtime_state_of(&process->runtime)->is_java = true;
    if (code == NOTE_CAPACITY)
        trace_note_capacity(trace, CAPACITY_MODULES);
}

static void apply_process_event(struct processes *processes, struct process *process, const struct process_event *event)
{
    switch (event_type(event->head)) {
    case EVENT_FORK:
        process_prepare_fork(processes, process, event->value);
        break;
    case EVENT_FORK_FAILED:
        process_cancel_fork(processes, event->value);
        break;
    case EVENT_EXEC: /* it brings only the peak */
        break;
    case EVENT_EXIT:
        process->end.has_exited = true;
        process->end.exit_code = WEXITSTATUS((int)event->status);
        /* It has no launcher, and waits for this record: Slurm kills the recorder as soon as the task has ended. */
        if (event_flags(event->head) & BLOCK_URGENT)
            process_report_status(processes, process->pid, (int)event->status, 0);
        break;
    case EVENT_CHILD_END:
        /* In a pid namespace of its own, the number means another process. */
        if (event->value && event->value <= MAX_PID && process->reader.ring->recorder_pid)
            process_report_status(processes, (pid_t)event->value, (int)event->status,
                                  trace_time_us(processes->trace, event->time_ns));
        break;
    case EVENT_NOTE:
        take_note(processes->trace, process, event->value);
        break;
    case EVENT_HEAP:
        runtime_write_heap(runtime_state_of(&process->runtime), processes->trace,
                           (struct heap_record){.process = process->id, .kept_bytes = event->value});
        break;
    case EVENT_OPENMP:
        trace_write(processes->trace, RECORD_OPENMP,
                    &(struct openmp_record){trace_time_us(processes->trace, event->time_ns), process->id, event->value,
                                            event->status != 0});
        break;
    default:
        process->reader.damaged_events++;
        return;
    }
    process->memory.peak_rss_bytes = max_u64(process->memory.peak_rss_bytes, event->peak_rss_bytes);
}

static bool is_definition(const union event *event)
{
    unsigned type = event_type(event->head);
    return type == EVENT_MODULE || type == EVENT_CODE || type == EVENT_STACK || type == EVENT_OBJECT;
}

static inline bool fits_address_space(const struct process *process)
{
    const struct space *space = &process->space;
    uint64_t ranges = space->pending_calls.count + space->handles.count;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        ranges += space->layers[layer].count;
    /* A range takes a page, and a sample stands for the gap between samples. */
    uint64_t least_bytes = excess(ranges, UNQUESTIONED_BLOCKS) * LEAST_RANGE_BYTES +
                           excess(samples_count(&space->samples), UNQUESTIONED_BLOCKS) *
                               clamp_u64(space->sample_bytes / 2, LEAST_BLOCK_BYTES, LEAST_RANGE_BYTES);
    return least_bytes <= process->memory.address_bytes;
}

/* The recorder's memory is charged to the job, so it keeps no more blocks than the process can really have. */
static bool has_room_for_block(struct process *process)
{
    if (LIKELY(fits_address_space(process)))
        return true;
    if (process->reader.refused_events % RELEASE_EVERY_EVENTS == 0)
        process_refresh_memory(process);
    bool fits = fits_address_space(process);
    process->reader.refused_events += !fits;
    return fits;
}

static void apply(struct processes *processes, struct process *process, const union event *event)
{
    unsigned type = event_type(event->head);
    process->checkpoint.is_urgent |= event_flags(event->head) & BLOCK_URGENT;
    if (type >= EVENT_ALLOCATE && type <= EVENT_INTENT_END) {
        bool allocates = type == EVENT_ALLOCATE || type == EVENT_MAP || type == EVENT_PIN;
        if ((allocates || type == EVENT_INTENT) && !has_room_for_block(process))
            return;
        space_apply(&process->space, event);
        if (process->events.awaits_recovery && allocates && event->block.size >= RECOVERY_BYTES &&
            !(event_flags(event->head) & BLOCK_FILE)) {
            trace_note(processes->trace, process->id, NOTE_RECOVERED, event->block.size, NULL);
            process->events.awaits_recovery = false;
        }
    } else if (type == EVENT_REFUSAL) {
        write_refusal(processes, process, &event->refusal);
    } else if (type == EVENT_MARK) {
        marks_take(processes, process, event);
    } else if (type == EVENT_RUNNING) {
        runtime_take_running(runtime_state_of(&process->runtime), event);
    } else if (is_definition(event)) {
        sites_define(processes->sites, event, process->id);
    } else {
        apply_process_event(processes, process, &event->process);
    }
}

static void report_losses(struct processes *processes, struct process *process, bool is_last)
{
    const struct ring_reader *reader = &process->reader;
    uint64_t lost = reader->ring->lost_events + reader->damaged_events + reader->refused_events;
    if (lost > process->events.reported_losses && (is_last || lost / 2 >= process->events.reported_losses)) {
        trace_note(processes->trace, process->id, NOTE_EVENTS_LOST, lost - process->events.reported_losses, NULL);
        process->events.reported_losses = lost;
    }
}

/* No free will be heard of again, so the blocks are forgotten, and their pages count as those of no known stack. */
static void forget_blocks(struct processes *processes, struct process *process)
{
    uint64_t sample_bytes = process->space.sample_bytes;
    space_free(&process->space);
    process->space = space_new(processes->sites, processes->records, process->id, sample_bytes);
    process->events.read++;
    trace_note(processes->trace, process->id, NOTE_EVENTS_LOST, 0, "it wrote over memtrace's part of its memory");
}

void events_drain(struct processes *processes, struct process *process, bool is_abandoned)
{
    union event *event = &processes->event;
    struct ring_reader *reader = &process->reader;
    if (!reader->ring || reader->is_overwritten)
        return;
    /* One lap at most, so that a busy process cannot keep the recorder from the others. While storage is behind, a
     * process that records every call has to wait for it. */
    uint64_t last_word = reader->tail + reader->capacity_words;
    bool is_held_back = !process->space.sample_bytes && !is_abandoned && trace_is_congested(processes->trace);
    for (uint64_t time_ns = 0;
         !is_held_back && reader->tail < last_word && ring_reader_next(reader, is_abandoned, event);) {
        /* A time in the future would become the end of the trace. */
        if (!is_definition(event) && event->range.time_ns > time_ns) {
            time_ns = now_ns();
            event->range.time_ns = min_u64(event->range.time_ns, time_ns);
        }
        apply(processes, process, event);
        if (++process->events.read % RELEASE_EVERY_EVENTS == 0)
            ring_reader_release(reader);
    }
    ring_reader_release(reader);
    call_records_flush(&processes->records->calls);
    if (is_abandoned)
        marks_write_latest(processes, process, true);
    if (reader->is_overwritten)
        forget_blocks(processes, process);
    else
        report_losses(processes, process, is_abandoned);
}

bool events_drain_to_head(struct processes *processes, struct process *process)
{
    if (!process->reader.ring)
        return true;
    uint64_t head = process->reader.ring->head, deadline_ns = now_ns() + WRITER_PATIENCE_NS;
    for (events_drain(processes, process, false); process->reader.tail < head && !process->reader.is_overwritten;
         events_drain(processes, process, false)) {
        if (now_ns() > deadline_ns)
            return false;
        sched_yield();
    }
    return true;
}
