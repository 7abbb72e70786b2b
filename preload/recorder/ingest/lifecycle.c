#include "recorder/ingest/lifecycle.h"

#include <unistd.h>

#include "memtrace/text.h"
#include "recorder/ingest/events.h"

#define LARGEST_SAMPLE_BYTES GIB /* a wider gap between samples comes from a damaged hello */

static void remove_process(struct processes *processes, struct process *process, enum end_kind kind)
{
    events_drain(processes, process, true);
    if (kind != END_EXEC && process->end.has_exited)
        kind = END_EXITED;
    trace_write(processes->trace, RECORD_END,
                &(struct end_record){trace_now_us(processes->trace), process->id, kind,
                                     (uint64_t)process->end.exit_code, process->memory.peak_rss_bytes});
    process_delete(processes, process);
}

/* An image that the pid had before is ended first, and hands on its place in the job. */
static struct process *add(struct processes *processes, pid_t pid, struct process_record *record, uint32_t family)
{
    struct process *earlier = process_find(processes, pid);
    if (earlier) {
        events_drain(processes, earlier, true);
        bool is_same_process =
            !earlier->end.has_exited && !(earlier->flags & PROCESS_TRACED && record->flags & PROCESS_FORKED);
        if (is_same_process) {
            record->replaces = earlier->id;
            record->flags |= earlier->flags & PROCESS_COMMAND;
        }
        remove_process(processes, earlier, is_same_process ? END_EXEC : END_VANISHED);
    }
    return process_create(processes, pid, record, family);
}

/* The parent's ring may not have been read as far as the fork yet. */
static bool find_fork(struct processes *processes, const struct hello *hello, struct pending_fork *fork)
{
    if (process_take_fork(processes, hello->fork_token, fork))
        return true;
    struct process *parent = process_find(processes, hello->parent_pid);
    PROCESS_FOR_EACH (process, processes)
        if (!parent || process == parent)
            events_drain_to_head(processes, process);
    return process_take_fork(processes, hello->fork_token, fork);
}

struct process *process_add_traced(struct processes *processes, pid_t pid, const struct hello *hello, size_t size,
                                   int ring_fd)
{
    size_t text_size = size - offsetof(struct hello, text), folder_size = min_u64(strlen(hello->text) + 1, text_size);
    char *command = quote_arguments(hello->text + folder_size, text_size - folder_size);
    struct ring_reader reader = {0};
    bool has_ring = hello->ring_version == RING_VERSION && ring_fd >= 0 && ring_reader_open(&reader, ring_fd);
    struct pending_fork fork = {0};
    bool inherits = hello->fork_token && find_fork(processes, hello, &fork);
    const struct process *parent = process_find(processes, hello->parent_pid);

    struct process_record record = {
        .time_us = trace_time_us(processes->trace, hello->time_ns),
        .parent = inherits ? fork.parent : process_id_of(processes, hello->parent_pid),
        .flags = (has_ring ? PROCESS_TRACED : 0U) | (hello->fork_token ? PROCESS_FORKED : 0U) |
                 (hello->flags & HELLO_UNATTENDED ? PROCESS_COMMAND : 0U),
        .rank_plus_one = hello->rank,
        .sample_bytes = min_u64(hello->sample_bytes, LARGEST_SAMPLE_BYTES),
        .command = command,
        .folder = hello->text,
    };
    struct process *process = add(processes, pid, &record,
                                  inherits                      ? fork.family
                                  : hello->fork_token && parent ? parent->family
                                                                : 0);
    free(command);
    if (inherits) {
        process->space = fork.space;
        process->space.process = process->id;
    }
    process->is_cgroup_known = hello->fork_token != 0;
    if (has_ring) {
        process->reader = reader;
        reader.ring->recorder_pid = hello->pid == pid ? getpid() : 0;
    } else {
        process->has_untraced_note = true;
        trace_note(processes->trace, process->id, NOTE_UNTRACED, 0,
                   "it could not make its ring (a tight ulimit -n, -f or -v?)");
    }
    if ((hello->flags & HELLO_MALLOC_BYPASSED) && !hello->fork_token)
        trace_note(processes->trace, process->id, NOTE_MALLOC_BYPASSED, 0, NULL);
    return process;
}

struct process *process_add_untraced(struct processes *processes, pid_t pid, uint32_t flags, const char *command)
{
    struct process_stat stat = {.name = "unknown"};
    read_process_stat(pid, &stat);
    /* An outsider's arguments may be another user's, so only its name is kept. */
    char *found = command                    ? copy_text(command)
                  : flags & PROCESS_OUTSIDER ? copy_text(stat.name)
                                             : read_process_command(pid, stat.name);
    struct process_record record = {.time_us = trace_now_us(processes->trace),
                                    .parent = process_id_of(processes, stat.parent),
                                    .flags = flags,
                                    .command = found};
    struct process *process = add(processes, pid, &record, 0);
    free(found);
    return process;
}

void processes_remove_gone(struct processes *processes)
{
    for (struct process *process = processes->first, *next; process; process = next) {
        next = process->next;
        if (process->end.is_gone)
            remove_process(processes, process, END_VANISHED);
    }
}
