#include "recorder/ingest/processes.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/linux.h"
#include "memtrace/text.h"
#include "recorder/ingest/events.h"
#include "recorder/output/trace.h"

#define FORK_PATIENCE_US (10 * SECOND_US)

enum { RECENT_PIDS = 4096, MAX_PENDING_FORKS = 1024 };

struct pending_fork {
    uint64_t token, time_us;
    uint32_t parent, family;
    struct space space;
};

struct process *processes;

static struct table by_pid = {.value_size = sizeof(struct process *)};
static struct table family_sizes = {.value_size = sizeof(size_t)};
static VECTOR(struct pending_fork) pending_forks;
static struct {
    pid_t pid;
    uint32_t id;
} recent[RECENT_PIDS];
static uint32_t process_count;
static int ends_fd = -1;

int processes_start(void)
{
    return ends_fd = epoll_create1(EPOLL_CLOEXEC);
}

struct process *process_find(pid_t pid)
{
    struct process **found = table_find(&by_pid, (uint64_t)pid);
    return found ? *found : NULL;
}

uint32_t process_id_of(pid_t pid)
{
    const struct process *process = process_find(pid);
    size_t slot = (size_t)pid % RECENT_PIDS;
    return process ? process->id : recent[slot].pid == pid ? recent[slot].id : 0;
}

size_t process_family_size(const struct process *process)
{
    const size_t *size = table_find(&family_sizes, process->family);
    return size ? *size : 0;
}

const struct process *process_eldest(const struct process *process)
{
    const struct process *eldest = process;
    PROCESS_FOR_EACH (other)
        if (other->family == process->family && other->id < eldest->id && !other->is_gone && !other->has_exited)
            eldest = other;
    return eldest;
}

bool processes_any_alive(void)
{
    PROCESS_FOR_EACH (process)
        if (!(process->flags & PROCESS_OUTSIDER))
            return true;
    FOR_EACH (pending, &pending_forks) /* a daemon's parent may be gone before the daemon has said hello */
        if (trace_now_us() - pending->time_us < FORK_PATIENCE_US / 4)
            return true;
    return false;
}

void process_update_memory(struct process *process, const struct process_memory *memory)
{
    uint64_t peak = max_u64(process->memory.peak_rss_bytes, memory->peak_rss_bytes);
    process->memory = *memory;
    process->memory.peak_rss_bytes = peak;
}

static void watch(struct process *process)
{
    process->pid_fd = (int)syscall(LINUX_SYS_PIDFD_OPEN, process->pid, 0);
    if (process->pid_fd < 0) {
        process->is_gone = errno == ESRCH;
    } else if (process->pid_fd >= sysconf(_SC_OPEN_MAX) / 2) { /* the rest are for hellos and /proc; it is polled */
        close(process->pid_fd);
        process->pid_fd = -1;
    } else {
        epoll_ctl(ends_fd, EPOLL_CTL_ADD, process->pid_fd,
                  &(struct epoll_event){EPOLLIN, {.u32 = (uint32_t)process->pid}});
    }
}

static void remove_process(struct process *process, enum end_kind kind)
{
    events_drain(process, true);
    if (kind != END_EXEC && process->has_exited)
        kind = END_EXITED;
    trace_write(RECORD_END, &(struct end_record){trace_now_us(), process->id, kind, (uint64_t)process->exit_code,
                                                 process->memory.peak_rss_bytes});

    struct process **link = &processes;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    table_remove(&by_pid, table_at(&by_pid, (uint64_t)process->pid));
    size_t *family_size = table_at(&family_sizes, process->family);
    if (--*family_size == 0)
        table_remove(&family_sizes, family_size);

    if (process->pid_fd >= 0) {
        epoll_ctl(ends_fd, EPOLL_CTL_DEL, process->pid_fd, NULL); /* a child that runs a report may share it */
        close(process->pid_fd);
    }
    ring_reader_close(&process->reader);
    space_free(&process->space);
    table_free(&process->measured);
    table_free(&process->written);
    free(process);
}

static void set_name(struct process *process, const char *command)
{
    char *program = copy_span(command, strcspn(command, " "));
    append_text(process->name, sizeof process->name, base_name(program));
    free(program);
}

/* An image that the pid had before is ended first, and hands on its place in the job. */
static struct process *add(pid_t pid, struct process_record *record, uint32_t family)
{
    struct process *earlier = process_find(pid);
    if (earlier) {
        events_drain(earlier, true);
        bool is_same_process =
            !earlier->has_exited && !(earlier->flags & PROCESS_TRACED && record->flags & PROCESS_FORKED);
        if (is_same_process) {
            record->replaces = earlier->id;
            record->flags |= earlier->flags & PROCESS_COMMAND;
        }
        remove_process(earlier, is_same_process ? END_EXEC : END_VANISHED);
    }
    struct process *process = allocate_zeroed(1, sizeof *process);
    record->id = process->id = ++process_count;
    record->pid = (uint64_t)pid;
    process->pid = process->visible_thread = pid;
    process->flags = (uint32_t)record->flags;
    process->family = family ? family : process->id;
    process->started_us = record->time_us;
    process->space = space_new(process->id, record->sample_bytes);
    process->measured = process->written = TABLE_OF(struct holding);
    set_name(process, record->command);
    process->next = processes;
    processes = process;
    *(struct process **)table_at(&by_pid, (uint64_t)pid) = process;
    ++*(size_t *)table_at(&family_sizes, process->family);
    recent[(size_t)pid % RECENT_PIDS].pid = pid;
    recent[(size_t)pid % RECENT_PIDS].id = process->id;
    watch(process);
    trace_write(RECORD_PROCESS, record);
    return process;
}

static bool take_fork(uint64_t token, struct pending_fork *fork)
{
    FOR_EACH (pending, &pending_forks) {
        if (pending->token == token) {
            *fork = *pending;
            *pending = pending_forks.items[--pending_forks.count];
            return true;
        }
    }
    return false;
}

void process_cancel_fork(uint64_t token)
{
    struct pending_fork fork;
    if (take_fork(token, &fork))
        space_free(&fork.space);
}

void process_prepare_fork(const struct process *parent, uint64_t token)
{
    uint64_t now_us = trace_now_us();
    for (size_t i = pending_forks.count; i--;)
        if (now_us - pending_forks.items[i].time_us > FORK_PATIENCE_US)
            process_cancel_fork(pending_forks.items[i].token);
    if (pending_forks.count < MAX_PENDING_FORKS)
        vector_push(&pending_forks,
                    (struct pending_fork){token, now_us, parent->id, parent->family, space_copy(&parent->space)});
}

/* The parent's ring may not have been read as far as the fork yet. */
static bool find_fork(const struct hello *hello, struct pending_fork *fork)
{
    if (take_fork(hello->fork_token, fork))
        return true;
    struct process *parent = process_find(hello->parent_pid);
    PROCESS_FOR_EACH (process)
        if (!parent || process == parent)
            events_drain_to_head(process);
    return take_fork(hello->fork_token, fork);
}

struct process *process_add_traced(pid_t pid, const struct hello *hello, size_t size, int ring_fd)
{
    size_t text_size = size - offsetof(struct hello, text), folder_size = min_u64(strlen(hello->text) + 1, text_size);
    char *command = quote_arguments(hello->text + folder_size, text_size - folder_size);
    struct ring_reader reader = {0};
    bool has_ring = hello->ring_version == RING_VERSION && ring_fd >= 0 && ring_reader_open(&reader, ring_fd);
    struct pending_fork fork = {0};
    bool inherits = hello->fork_token && find_fork(hello, &fork);
    const struct process *parent = process_find(hello->parent_pid);

    struct process_record record = {
        .time_us = trace_time_us(hello->time_ns),
        .parent = inherits ? fork.parent : process_id_of(hello->parent_pid),
        .flags = (has_ring ? PROCESS_TRACED : 0U) | (hello->fork_token ? PROCESS_FORKED : 0U) |
                 (hello->flags & HELLO_UNATTENDED ? PROCESS_COMMAND : 0U),
        .rank_plus_one = hello->rank,
        .sample_bytes = min_u64(hello->sample_bytes, GIB),
        .command = command,
        .folder = hello->text,
    };
    struct process *process = add(pid, &record,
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
        trace_note(process->id, NOTE_UNTRACED, 0, "it could not make its ring (a tight ulimit -n, -f or -v?)");
    }
    if ((hello->flags & HELLO_MALLOC_BYPASSED) && !hello->fork_token)
        trace_note(process->id, NOTE_MALLOC_BYPASSED, 0, NULL);
    return process;
}

struct process *process_add_untraced(pid_t pid, uint32_t flags, const char *command)
{
    struct process_stat stat = {.name = "unknown"};
    read_process_stat(pid, &stat);
    /* An outsider's arguments may be another user's, so only its name is kept. */
    char *found = command                    ? copy_text(command)
                  : flags & PROCESS_OUTSIDER ? copy_text(stat.name)
                                             : read_process_command(pid, stat.name);
    struct process_record record = {
        .time_us = trace_now_us(), .parent = process_id_of(stat.parent), .flags = flags, .command = found};
    struct process *process = add(pid, &record, 0);
    free(found);
    return process;
}

void process_report_status(pid_t pid, int status)
{
    uint32_t id = process_id_of(pid);
    uint64_t signal = WIFSIGNALED(status) ? (uint64_t)WTERMSIG(status) : 0, now_us = trace_now_us();
    if (!id && signal == SIGKILL) { /* too short-lived to be seen, but perhaps the kernel's victim */
        id = ++process_count;
        trace_write(RECORD_PROCESS, &(struct process_record){id, now_us, (uint64_t)pid, .command = "unknown"});
        trace_write(RECORD_END, &(struct end_record){now_us, id, END_VANISHED, 0, 0});
    }
    if (id)
        trace_write(RECORD_STATUS,
                    &(struct status_record){now_us, id, signal ? 0 : (uint64_t)WEXITSTATUS(status), signal});
}

static bool has_ended(const struct process *process)
{
    struct process_stat stat;
    return !read_process_stat(process->pid, &stat) || (stat.is_zombie && stat.threads <= 1);
}

bool processes_notice_ends(bool is_signalled, bool look_closely)
{
    struct epoll_event ends[256];
    int count = is_signalled ? epoll_wait(ends_fd, ends, LENGTH_OF(ends), 0) : 0;
    for (int i = 0; i < count; i++) {
        struct process *process = process_find((pid_t)ends[i].data.u32);
        if (process)
            process->is_gone = true;
    }
    bool any = false;
    PROCESS_FOR_EACH (process) {
        if (process->pid_fd < 0 && !process->is_gone && (look_closely || process->has_exited))
            process->is_gone = has_ended(process);
        any |= process->is_gone;
    }
    return any;
}

void processes_remove_gone(void)
{
    for (struct process *process = processes, *next; process; process = next) {
        next = process->next;
        if (process->is_gone)
            remove_process(process, END_VANISHED);
    }
}

void processes_close_rings(void)
{
    PROCESS_FOR_EACH (process)
        ring_reader_close(&process->reader);
}
