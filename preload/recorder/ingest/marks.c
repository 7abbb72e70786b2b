#include "recorder/ingest/marks.h"

/* For the whole job. A trace of nothing but long marks then grows no faster than one of snapshots may. */
#define ALL_KINDS_INTERVAL_NS (SECOND_NS / 4)

enum { KIND_BURST = 4096, ALL_KINDS_BURST = 16384 }; /* a node's ranks all make the same marks */

static bool is_allowed(struct mark_allowances *allowances, const char *text)
{
    uint64_t time_ns = now_ns();
    return allowance_take(&allowances->kinds[mark_kind(text) % MARK_KINDS], time_ns, MARK_INTERVAL_NS, KIND_BURST) &&
           allowance_take(&allowances->all, time_ns, ALL_KINDS_INTERVAL_NS, ALL_KINDS_BURST);
}

static void write_mark(struct trace *trace, struct process *process, const struct mark_event *mark)
{
    trace_write(trace, RECORD_MARK,
                &(struct mark_record){min_u64(trace_time_us(trace, mark->time_ns), trace_now_us(trace)),
                                      (uint64_t)(mark->is_of_parent ? process->parent_pid : process->pid),
                                      excess(mark->serial, process->written_mark + 1), mark->is_of_parent != 0,
                                      mark->text});
    process->written_mark = max_u64(process->written_mark, mark->serial);
}

void marks_take(struct processes *processes, struct process *process, const union event *event)
{
    struct mark_event mark = {0};
    memcpy(&mark, event, min_u64(event_words(event->head) * sizeof(uint64_t), sizeof mark - 1));
    /* Its slot may have been read first. */
    if (mark.serial != process->written_mark && is_allowed(&processes->mark_allowances, mark.text))
        write_mark(processes->trace, process, &mark);
}

void marks_write_latest(struct processes *processes, struct process *process, bool is_last)
{
    const struct ring *ring = process->reader.ring;
    if (!ring || process->reader.is_overwritten || ring->mark_count <= process->written_mark)
        return;
    struct mark_event latest = {.serial = process->written_mark};
    for (size_t i = 0; i < MARK_SLOTS; i++) {
        struct mark_event mark = ring->latest_marks[i];
        mark.text[MARK_TEXT_BYTES - 1] = '\0';
        if (mark.serial > latest.serial && mark.head == mark_check(&mark, strlen(mark.text)))
            latest = mark;
    }
    if (latest.serial > process->written_mark && (is_last || is_allowed(&processes->mark_allowances, latest.text)))
        write_mark(processes->trace, process, &latest);
}
