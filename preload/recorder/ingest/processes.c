#include "recorder/ingest/processes.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/linux.h"

#define FORK_PATIENCE_US (10 * SECOND_US)         /* a child that has not said hello by then never will */
#define DAEMON_PATIENCE_US (FORK_PATIENCE_US / 4) /* for such a child, the recorder outlasts the job */
#define KERNEL_STACK_BYTES (16 * KIB)             /* of each thread, at the least */

/* A shell's tools stay below both. Many of them fail by design, and a program that fails may run some to clear up. */
#define HELPER_BYTES (8 * MIB)
#define HELPER_US SECOND_US

enum { MAX_ANCESTORS = 16 };       /* more than scripts are nested, and an end to a cycle of reused pids */
enum { FEW_PROCESSES = 64 };       /* so few are always read, as a CPU without ticks hides for a while that one runs */
enum { MAX_PENDING_FORKS = 1024 }; /* each holds a copy of a space, in the recorder's memory */

struct family {
    size_t size;
    const struct process *eldest; /* NULL if it has to be looked for */
};

int processes_start(struct processes *processes, struct sites *sites, struct block_records *records)
{
    processes->trace = records->trace;
    processes->sites = sites;
    processes->recorder_pid = getpid();
    processes->records = records;
    processes->by_pid = TABLE_OF(struct process *);
    processes->families = TABLE_OF(struct family);
    return processes->ends_fd = epoll_create1(EPOLL_CLOEXEC);
}

struct process *process_find(const struct processes *processes, pid_t pid)
{
    struct process **found = table_find(&processes->by_pid, (uint64_t)pid);
    return found ? *found : NULL;
}

uint32_t process_id_of(const struct processes *processes, pid_t pid)
{
    const struct process *process = process_find(processes, pid);
    size_t slot = (size_t)pid % RECENT_PIDS;
    return process ? process->id : processes->recent[slot].pid == pid ? processes->recent[slot].id : 0;
}

size_t process_family_size(const struct processes *processes, const struct process *process)
{
    const struct family *family = table_find(&processes->families, process->family);
    return family ? family->size : 0;
}

static bool is_alive(const struct process *process)
{
    return !process->end.is_gone && !process->end.has_exited;
}

const struct process *process_eldest(const struct processes *processes, const struct process *process)
{
    struct family *family = table_find(&processes->families, process->family);
    if (!family || family->size == 1)
        return process;
    if (!family->eldest || !is_alive(family->eldest)) {
        family->eldest = NULL;
        PROCESS_FOR_EACH (other, processes)
            if (other->family == process->family && is_alive(other))
                family->eldest = other;
    }
    return family->eldest && family->eldest->id < process->id ? family->eldest : process;
}

bool process_read_stat(const struct processes *processes, struct process *process, struct process_stat *stat)
{
    if (processes->by_pid.count > FEW_PROCESSES)
        return idle_read_stat(&process->idle, process->visible_thread, stat);
    bool is_read = read_stat_descriptor(kept_file_open(&process->stat_file, process->visible_thread, "stat"), stat);
    kept_file_rest(&process->stat_file, is_read);
    return is_read;
}

bool process_read_memory(struct process *process, struct process_memory *memory)
{
    pid_t thread = process->visible_thread;
    bool is_read = read_status_descriptor(kept_file_open(&process->status_file, thread, "status"), thread, memory);
    kept_file_rest(&process->status_file, is_read);
    return is_read;
}

bool process_reading_holds(const struct processes *processes, struct process *process, enum idle_reading reading)
{
    return processes->by_pid.count > FEW_PROCESSES && idle_still_holds(&process->idle, process->pid, reading);
}

bool processes_any_alive(const struct processes *processes)
{
    PROCESS_FOR_EACH (process, processes)
        if (!(process->flags & PROCESS_OUTSIDER))
            return true;
    FOR_EACH (pending, &processes->pending_forks) /* a daemon's parent may be gone before the daemon has said hello */
        if (trace_now_us(processes->trace) - pending->time_us < DAEMON_PATIENCE_US)
            return true;
    return false;
}

uint64_t processes_kernel_bytes(const struct processes *processes)
{
    uint64_t bytes = 0;
    PROCESS_FOR_EACH (process, processes)
        if (!process->stat.is_exiting)
            bytes += process->memory.page_table_bytes + process->stat.threads * KERNEL_STACK_BYTES;
    return bytes;
}

bool process_refresh_memory(struct process *process)
{
    struct process_memory memory;
    if (!process_read_memory(process, &memory))
        return false;
    process_update_memory(process, &memory);
    return true;
}

void process_update_memory(struct process *process, const struct process_memory *memory)
{
    uint64_t peak = max_u64(process->memory.peak_rss_bytes, memory->peak_rss_bytes);
    process->memory = *memory;
    process->memory.peak_rss_bytes = peak;
}

static void watch(struct processes *processes, struct process *process)
{
    process->pid_fd = (int)syscall(LINUX_SYS_PIDFD_OPEN, process->pid, 0);
    if (process->pid_fd < 0) {
        process->end.is_gone = errno == ESRCH;
    } else if (process->pid_fd >= sysconf(_SC_OPEN_MAX) / 2) { /* the rest are for hellos and /proc; it is polled */
        close(process->pid_fd);
        process->pid_fd = -1;
    } else {
        epoll_ctl(processes->ends_fd, EPOLL_CTL_ADD, process->pid_fd,
                  &(struct epoll_event){EPOLLIN, {.u32 = (uint32_t)process->pid}});
    }
}

static void set_name(struct process *process, const char *command)
{
    bool is_quoted = command[0] == '\'';
    char *program = copy_span(command + is_quoted, strcspn(command + is_quoted, is_quoted ? "'" : " "));
    process->command_hash = hash_text(0, command);
    append_text(process->name, sizeof process->name, base_name(program));
    free(program);
}

void process_delete(struct processes *processes, struct process *process)
{
    struct process **link = &processes->first;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    table_remove(&processes->by_pid, table_at(&processes->by_pid, (uint64_t)process->pid));
    struct family *family = table_at(&processes->families, process->family);
    family->eldest = family->eldest == process ? NULL : family->eldest;
    if (--family->size == 0)
        table_remove(&processes->families, family);

    if (process->pid_fd >= 0) {
        /* A child that runs a report may share the descriptor. */
        epoll_ctl(processes->ends_fd, EPOLL_CTL_DEL, process->pid_fd, NULL);
        close(process->pid_fd);
    }
    kept_file_close(&process->stat_file);
    kept_file_close(&process->status_file);
    ring_reader_close(&process->reader);
    space_free(&process->space);
    outputs_free(&process->outputs);
    table_free(&process->measured.holdings);
    table_free(&process->measured.shared_views);
    vector_free(&process->measured.memory_files);
    table_free(&process->written.holdings);
    table_free(&process->grown_by_line);
    free(process->runtime);
    free(process);
}

struct process *process_create(struct processes *processes, pid_t pid, struct process_record *record, uint32_t family)
{
    struct process *process = allocate_zeroed(1, sizeof *process);
    record->id = process->id = ++processes->last_id;
    record->pid = (uint64_t)pid;
    process->pid = process->visible_thread = pid;
    process->flags = (uint32_t)record->flags;
    process->family = family ? family : process->id;
    process->started_us = record->time_us;
    process->space = space_new(processes->sites, processes->records, process->id, record->sample_bytes);
    process->measured.holdings = process->written.holdings = TABLE_OF(struct holding);
    process->grown_by_line = TABLE_OF(uint64_t);
    set_name(process, record->command);
    process->next = processes->first;
    processes->first = process;
    *(struct process **)table_at(&processes->by_pid, (uint64_t)pid) = process;
    ((struct family *)table_at(&processes->families, process->family))->size++;
    processes->recent[(size_t)pid % RECENT_PIDS].pid = pid;
    processes->recent[(size_t)pid % RECENT_PIDS].id = process->id;
    watch(processes, process);
    trace_write(processes->trace, RECORD_PROCESS, record);
    return process;
}

bool process_take_fork(struct processes *processes, uint64_t token, struct pending_fork *fork)
{
    FOR_EACH (pending, &processes->pending_forks) {
        if (pending->token == token) {
            *fork = *pending;
            *pending = processes->pending_forks.items[--processes->pending_forks.count];
            return true;
        }
    }
    return false;
}

void process_cancel_fork(struct processes *processes, uint64_t token)
{
    struct pending_fork fork;
    if (process_take_fork(processes, token, &fork))
        space_free(&fork.space);
}

void process_prepare_fork(struct processes *processes, struct process *parent, uint64_t token)
{
    uint64_t now_us = trace_now_us(processes->trace);
    for (size_t i = processes->pending_forks.count; i--;)
        if (now_us - processes->pending_forks.items[i].time_us > FORK_PATIENCE_US)
            process_cancel_fork(processes, processes->pending_forks.items[i].token);
    if (processes->pending_forks.count < MAX_PENDING_FORKS)
        vector_push(&processes->pending_forks,
                    (struct pending_fork){token, now_us, parent->id, parent->family, space_copy(&parent->space)});
    else
        trace_note_capacity(processes->trace, CAPACITY_PENDING_FORKS);
}

void processes_age_outputs(struct processes *processes)
{
    if (trace_now_us(processes->trace) - processes->outputs_aged_us < OUTPUTS_AGE_US)
        return;
    processes->outputs_aged_us = trace_now_us(processes->trace);
    PROCESS_FOR_EACH (process, processes)
        outputs_age(&process->outputs, process->visible_thread);
}

static void write_last_words(struct processes *processes, uint32_t id, struct outputs *outputs)
{
    struct words_record words;
    if (outputs_read_last_words(outputs, &processes->phrases, &words)) {
        words.time_us = trace_now_us(processes->trace);
        words.process = id;
        trace_write(processes->trace, RECORD_WORDS, &words);
    }
    outputs_free(outputs);
}

/* Whoever has run a further step has survived what was said before it. An untraced one is found too late to tell. */
static void note_step(struct processes *processes, const struct process *process)
{
    bool is_step = process->memory.peak_rss_bytes >= HELPER_BYTES ||
                   trace_now_us(processes->trace) >= process->started_us + HELPER_US;
    if (!is_step || (process->flags & (PROCESS_TRACED | PROCESS_FORKED)) != PROCESS_TRACED)
        return;
    struct process *ancestor = process_find(processes, process->parent_pid);
    for (unsigned depth = 0; ancestor && depth < MAX_ANCESTORS; depth++) {
        outputs_note_child(&ancestor->outputs, &process->outputs);
        ancestor = process_find(processes, ancestor->parent_pid);
    }
}

static void process_write_last_words(struct processes *processes, struct process *process)
{
    note_step(processes, process);
    if ((process->flags & PROCESS_COMMAND) || !process->end.has_exited ||
        process->memory.peak_rss_bytes >= HELPER_BYTES)
        write_last_words(processes, process->id, &process->outputs);
}

void process_close_outputs(struct processes *processes, struct process *process)
{
    if (!(process->flags & (PROCESS_TRACED | PROCESS_OUTSIDER))) {
        outputs_free(&processes->unheard.outputs);
        processes->unheard.id = process->id;
        processes->unheard.outputs = outputs_copy(&process->outputs);
    } else if (process->end.has_exited && process->end.exit_code == 0) {
        note_step(processes, process);
    } else {
        process_write_last_words(processes, process);
    }
}

void process_report_status(struct processes *processes, pid_t pid, int status, uint64_t waited_us)
{
    struct process *process = process_find(processes, pid);
    if (status != 0 && process)
        process_write_last_words(processes, process);
    else if (status != 0 && processes->unheard.id && processes->unheard.id == process_id_of(processes, pid))
        write_last_words(processes, processes->unheard.id, &processes->unheard.outputs);
    uint32_t id = process_id_of(processes, pid);
    uint64_t signal = WIFSIGNALED(status) ? (uint64_t)WTERMSIG(status) : 0, now_us = trace_now_us(processes->trace);
    if (!id && signal == SIGKILL) { /* too short-lived to be seen, but perhaps the kernel's victim */
        id = ++processes->last_id;
        trace_write(processes->trace, RECORD_PROCESS,
                    &(struct process_record){id, now_us, (uint64_t)pid, .command = "unknown"});
        trace_write(processes->trace, RECORD_END, &(struct end_record){now_us, id, END_VANISHED, 0, 0});
    }
    if (id)
        trace_write(processes->trace, RECORD_STATUS,
                    &(struct status_record){now_us, id, signal ? 0 : (uint64_t)WEXITSTATUS(status), signal, waited_us});
}

static bool has_ended(const struct processes *processes, struct process *process)
{
    struct process_stat stat;
    bool is_read = process->visible_thread == process->pid ? process_read_stat(processes, process, &stat)
                                                           : read_process_stat(process->pid, &stat);
    return !is_read || (stat.is_zombie && stat.threads <= 1);
}

bool processes_notice_ends(struct processes *processes, bool is_signalled, bool look_closely)
{
    struct epoll_event ends[256];
    int count = is_signalled ? epoll_wait(processes->ends_fd, ends, LENGTH_OF(ends), 0) : 0;
    for (int i = 0; i < count; i++) {
        struct process *process = process_find(processes, (pid_t)ends[i].data.u32);
        if (process)
            process->end.is_gone = true;
    }
    bool any = false;
    PROCESS_FOR_EACH (process, processes) {
        if (process->pid_fd < 0 && !process->end.is_gone && (look_closely || process->end.has_exited))
            process->end.is_gone = has_ended(processes, process);
        any |= process->end.is_gone;
    }
    return any;
}

void processes_close_rings(struct processes *processes)
{
    PROCESS_FOR_EACH (process, processes)
        ring_reader_close(&process->reader);
}
