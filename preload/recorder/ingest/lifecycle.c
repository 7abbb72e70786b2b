#include "recorder/ingest/lifecycle.h"

#include <errno.h>
#include <signal.h>

#include "memtrace/text.h"
#include "recorder/context/settings.h"
#include "recorder/ingest/events.h"

#define LARGEST_SAMPLE_BYTES GIB /* a wider gap between samples comes from a damaged hello */

static void remove_process(struct processes *processes, struct process *process, enum end_kind kind)
{
    events_drain(processes, process, true);
    if (kind != END_EXEC && process->end.has_exited)
        kind = END_EXITED;
    if (kind != END_EXEC)
        process_close_outputs(processes, process);
    trace_write(processes->trace, RECORD_END,
                &(struct end_record){trace_now_us(processes->trace), process->id, kind,
                                     (uint64_t)process->end.exit_code, process->memory.peak_rss_bytes});
    process_delete(processes, process);
}

/* What an image takes over from the one before it. */
struct heritage {
    bool is_exec, is_unattended;
    struct outputs outputs; /* none from a child of fork, whose parent's they are */
    uint64_t settings_hash;
};

static void learn_context(struct processes *processes, struct process *process, const struct process *parent,
                          const struct heritage *heritage)
{
    process->settings_hash = heritage->is_exec ? heritage->settings_hash : parent ? parent->settings_hash : 0;
    if ((process->flags & PROCESS_FORKED) && parent) {
        process->outputs = outputs_copy(&parent->outputs);
        return;
    }
    if (!process->end.is_gone) {
        process->outputs = outputs_find(process->pid);
        process->settings_hash = settings_write(processes->trace, process->id, process->pid, process->settings_hash);
    }
    outputs_continue(&process->outputs, &heritage->outputs);
}

/* An image that the pid had before is ended first, and hands on its place in the job. */
static struct process *add(struct processes *processes, pid_t pid, pid_t parent_pid, struct process_record *record,
                           uint32_t family)
{
    struct process *earlier = process_find(processes, pid);
    struct heritage heritage = {0};
    if (earlier) {
        events_drain(processes, earlier, true);
        bool is_same_process =
            !earlier->end.has_exited && !(earlier->flags & PROCESS_TRACED && record->flags & PROCESS_FORKED);
        if (is_same_process) {
            record->replaces = earlier->id;
            record->flags |= earlier->flags & PROCESS_COMMAND;
            heritage = (struct heritage){true, earlier->is_unattended, .settings_hash = earlier->settings_hash};
            if (!(earlier->flags & PROCESS_FORKED))
                heritage.outputs = outputs_copy(&earlier->outputs);
        }
        remove_process(processes, earlier, is_same_process ? END_EXEC : END_VANISHED);
    }
    struct process *process = process_create(processes, pid, record, family);
    process->parent_pid = parent_pid;
    process->is_unattended = heritage.is_unattended;
    if (!(process->flags & PROCESS_OUTSIDER))
        learn_context(processes, process, process_find(processes, parent_pid), &heritage);
    outputs_free(&heritage.outputs);
    return process;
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

static bool open_ring(struct ring_reader *reader, pid_t pid, int fd)
{
    return (kill(pid, 0) != 0 && errno == ESRCH && ring_reader_copy(reader, fd)) || ring_reader_open(reader, fd);
}

struct process *process_add_traced(struct processes *processes, pid_t pid, const struct hello *hello, size_t size,
                                   int ring_fd)
{
    size_t text_size = size - offsetof(struct hello, text), folder_size = min_u64(strlen(hello->text) + 1, text_size);
    char *command = quote_arguments(hello->text + folder_size, text_size - folder_size);
    struct ring_reader reader = {0};
    bool has_ring = hello->ring_version == RING_VERSION && ring_fd >= 0 && open_ring(&reader, pid, ring_fd);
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
    struct process *process = add(processes, pid, hello->parent_pid, &record,
                                  inherits                      ? fork.family
                                  : hello->fork_token && parent ? parent->family
                                                                : 0);
    free(command);
    if (inherits) {
        process->space = fork.space;
        process->space.process = process->id;
    }
    process->is_cgroup_known = hello->fork_token != 0;
    process->is_unattended |= (hello->flags & HELLO_UNATTENDED) != 0;
    if (has_ring) {
        process->reader = reader;
        reader.ring->is_held = process->is_unattended;
        reader.ring->recorder_pid = hello->pid == pid ? processes->recorder_pid : 0;
    } else {
        process->has_untraced_note = true;
        trace_note(processes->trace, process->id, NOTE_UNTRACED, 0,
                   hello->ring_version != RING_VERSION ? "its libmemtrace.so is of another version than the recorder"
                                                       : "it could not make its ring (a tight ulimit -n, -f or -v?)");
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
    /* With no hello to say so, the kernel's flag shows a child of fork. */
    const struct process *parent = process_find(processes, stat.parent);
    bool is_watched = processes->watched_pid && !(flags & PROCESS_OUTSIDER);
    bool is_copy = is_watched && stat.is_fork_without_exec && parent && (parent->flags & PROCESS_WATCHED);
    char *link = format_text("/proc/%d/cwd", pid), *folder = is_watched ? realpath(link, NULL) : NULL;
    record.flags |= (is_watched ? PROCESS_WATCHED : 0U) | (is_copy ? PROCESS_FORKED : 0U);
    record.folder = folder;
    struct process *process = add(processes, pid, stat.parent, &record, is_copy ? parent->family : 0);
    free(folder);
    free(link);
    free(found);
    return process;
}

void process_add_command(struct processes *processes, pid_t pid, const char *command, pid_t launcher,
                         struct outputs *outputs)
{
    struct process *process = process_add_untraced(processes, pid, PROCESS_COMMAND, command);
    process->settings_hash = settings_write(processes->trace, process->id, launcher, process->settings_hash);
    outputs_free(&process->outputs);
    process->outputs = *outputs;
    *outputs = (struct outputs){0};
}

void processes_remove_gone(struct processes *processes)
{
    for (struct process *process = processes->first, *next; process; process = next) {
        next = process->next;
        if (process->end.is_gone)
            remove_process(processes, process, END_VANISHED);
    }
}
