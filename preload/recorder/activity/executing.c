#include "recorder/activity/executing.h"

#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "recorder/activity/threads.h"

enum {
    PROC_FILE_SYSTEM = 0x9fa0,
    LAST_MINOR_TO_SLEEP_IN_SELECT = 10,
    MOST_FRAMES_ADDED = 1 << 16, /* a third of the table, whose rest is for the stacks that hold memory */
    FIRST_MADE_UP_ID = 1 << 22,  /* above any id of the kernel's */
    FORGET_AFTER_MISSES = 8,     /* looks in which a thread was not in the list: a torn list misses some */
};

struct seen_thread {
    pid_t outer_id; /* in the recorder's pid namespace */
    uint64_t turns; /* from before `record` was read */
    unsigned misses;
    bool is_new_record; /* in this look */
    struct executing_record record;
    VECTOR(struct call_mark) before, marks; /* of its previous record, and of this one */
};

void executing_start(struct executing *executing, struct processes *processes)
{
    executing->processes = processes;
    executing->reader.python.read = remote_memory_read;
    executing->reader.python.context = &executing->memory;
    executing->reader.refresh = remote_memory_refresh;
}

struct interpreter *interpreter_new(const struct python_offer *offer, int memory_fd)
{
    struct statfs system;
    if (offer->ring_version != RING_VERSION || fstatfs(memory_fd, &system) != 0 || system.f_type != PROC_FILE_SYSTEM)
        return NULL;
    int fd = fcntl(memory_fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= sysconf(_SC_OPEN_MAX) / 2) /* the rest are for hellos and /proc */
        close(fd);
    if (fd < 0 || fd >= sysconf(_SC_OPEN_MAX) / 2)
        return NULL;
    struct interpreter *interpreter = allocate_zeroed(1, sizeof *interpreter);
    interpreter->memory_fd = fd;
    interpreter->python = (struct python_process){.offer = *offer, .kinds = TABLE_OF(unsigned)};
    interpreter->threads = TABLE_OF(struct seen_thread);
    return interpreter;
}

static void forget_thread(struct interpreter *interpreter, struct seen_thread *seen)
{
    vector_free(&seen->before);
    vector_free(&seen->marks);
    table_remove(&interpreter->threads, seen);
}

void interpreter_free(struct interpreter *interpreter)
{
    if (!interpreter)
        return;
    TABLE_FOR_EACH (struct seen_thread, seen, &interpreter->threads)
        forget_thread(interpreter, seen);
    table_free(&interpreter->threads);
    table_free(&interpreter->python.kinds);
    close(interpreter->memory_fd);
    free(interpreter);
}

/* The stack that was just read, as a frame of the trace; or 0. */
static uint32_t define_stack(struct executing *executing, uint32_t process)
{
    struct sites *sites = executing->processes->sites;
    const struct python_stack *stack = &executing->reader.stack;
    uint32_t innermost = 0;
    for (const struct interpreted_frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        char *text = executing->text;
        if (!sites_has_function(sites, frame->key)) {
            if (!python_spell(&executing->reader, frame, text, sizeof executing->text))
                return 0;
            sites_add_function(sites, frame->key, process, text, text + strlen(text) + 1);
        }
        size_t known = sites->frames.count;
        innermost = sites_python_frame(sites, innermost, frame->key, frame->line);
        executing->frames_added += sites->frames.count - known;
        if (!innermost)
            return 0;
    }
    return innermost;
}

static uint64_t key_of(const struct python_thread *thread)
{
    return thread->id ? thread->id : FIRST_MADE_UP_ID + hash_pair(thread->state, 0) % FIRST_MADE_UP_ID;
}

/* Sets the record's state. False if the thread is gone, as are all but one in a child of fork. */
static bool read_state(const struct process *process, const struct interpreter *interpreter,
                       const struct python_thread *thread, pid_t outer_id, enum thread_activity *state)
{
    bool sleeps_in_select = interpreter->python.offer.minor <= LAST_MINOR_TO_SLEEP_IN_SELECT;
    *state = THREAD_UNKNOWN;
    if (outer_id && !thread_read_state(process->pid, outer_id, sleeps_in_select, state))
        return false;
    if (thread->id && process->reader.ring &&
        process->reader.ring->waiter == thread->id) /* only memtrace holds it up */
        *state = THREAD_RUNNING;
    return true;
}

static struct seen_thread *seen_thread_for(const struct process *process, struct interpreter *interpreter,
                                           const struct python_thread *thread)
{
    struct seen_thread *seen = table_at(&interpreter->threads, key_of(thread));
    bool has_our_ids = process->reader.ring ? process->reader.ring->recorder_pid != 0
                                            : interpreter->python.offer.thread_id == (uint64_t)process->pid;
    if (!seen->outer_id && thread->id)
        seen->outer_id = has_our_ids ? (pid_t)thread->id : thread_with_inner_id(process->pid, thread->id);
    return seen;
}

static void look_at_thread(struct executing *executing, const struct process *process, struct interpreter *interpreter,
                           const struct python_thread *thread)
{
    struct seen_thread *seen = seen_thread_for(process, interpreter, thread);
    if (seen->is_new_record) /* a thread that has several states */
        return;
    bool was_resting = seen->record.state == THREAD_WAITING || seen->record.state == THREAD_SLEEPING;
    uint64_t turns =
        seen->outer_id && seen->record.state != THREAD_RUNNING ? thread_turns(process->pid, seen->outer_id) : 0;
    bool is_unmoved = was_resting && turns && turns == seen->turns;
    enum thread_activity state = (enum thread_activity)seen->record.state;
    uint32_t stack = (uint32_t)seen->record.stack;
    if (!is_unmoved &&
        !(read_state(process, interpreter, thread, seen->outer_id, &state) &&
          python_read_stack(&executing->reader, thread, state != THREAD_WAITING && state != THREAD_SLEEPING) &&
          (stack = define_stack(executing, process->id))))
        return;

    seen->before.count = 0;
    FOR_EACH (mark, &seen->marks)
        vector_push(&seen->before, *mark);
    seen->marks.count = is_unmoved ? seen->marks.count : 0;
    for (size_t i = 0; !is_unmoved && i < executing->reader.stack.count; i++)
        vector_push(&seen->marks, executing->reader.stack.marks[i]);
    seen->turns = turns;
    seen->is_new_record = true;
    seen->record = (struct executing_record){.process = process->id,
                                             .thread = seen->outer_id ? (uint64_t)seen->outer_id : key_of(thread),
                                             .stack = stack,
                                             .state = state};
}

static size_t count_frames_with(const struct interpreter *interpreter, uintptr_t globals)
{
    size_t count = 0;
    TABLE_FOR_EACH (struct seen_thread, seen, &interpreter->threads)
        FOR_EACH (mark, &seen->marks)
            count += mark->globals == globals;
    return count;
}

static void write_thread(struct trace *trace, const struct interpreter *interpreter, struct seen_thread *seen,
                         uint64_t time_us)
{
    FOR_EACH (mark, &seen->marks)
        if (mark->globals_state && count_frames_with(interpreter, mark->globals) > 1)
            mark->globals_state = 0;
    size_t same = 0;
    while (same < min_u64(seen->before.count, seen->marks.count) &&
           python_is_same_call(&seen->before.items[same], &seen->marks.items[same]))
        same++;
    seen->record.time_us = time_us;
    seen->record.unchanged_frames = same;
    trace_write(trace, RECORD_EXECUTING, &seen->record);
    seen->is_new_record = false;
}

/* The oldest thread comes first in every look. The others take turns if there is not time for all. */
static void look_at_threads(struct executing *executing, const struct process *process, struct interpreter *interpreter)
{
    const struct python_reader *reader = &executing->reader;
    size_t others = excess(reader->thread_count, 1), done = 0;
    if (reader->thread_count)
        look_at_thread(executing, process, interpreter, &reader->threads[0]);
    for (; done < others && now_ns() < executing->memory.source.deadline_ns; done++)
        look_at_thread(executing, process, interpreter,
                       &reader->threads[1 + (interpreter->next_thread + done) % others]);
    interpreter->next_thread = done < others ? interpreter->next_thread + excess(done, 1) : 0;
}

void executing_turn_to(struct executing *executing, const struct process *process, struct interpreter *interpreter,
                       int pagemap_fd, uint64_t deadline_ns)
{
    const struct python_offer *offer = &interpreter->python.offer;
    remote_memory_begin(&executing->memory,
                        (struct remote_source){interpreter->memory_fd, pagemap_fd, offer->module_start,
                                               offer->module_end, deadline_ns});
    python_list_threads(&executing->reader, &interpreter->python, hash_pair(process->id, offer->interpreter));
}

void executing_look(struct executing *executing, const struct process *process, struct interpreter *interpreter,
                    uint64_t deadline_ns)
{
    struct python_reader *reader = &executing->reader;
    struct trace *trace = executing->processes->trace;
    if (executing->frames_added >= MOST_FRAMES_ADDED)
        trace_note_capacity(trace, CAPACITY_RUNNING_LINES);
    if (reader->thread_count == MOST_PYTHON_THREADS)
        trace_note_capacity(trace, CAPACITY_PYTHON_THREADS);
    int pagemap_fd =
        (process->reader.ring || (process->flags & PROCESS_WATCHED)) && executing->frames_added < MOST_FRAMES_ADDED
            ? open_process_file(process->visible_thread, "pagemap", O_RDONLY)
            : -1;
    if (pagemap_fd < 0)
        return;
    uint64_t time_us = trace_now_us(trace);
    executing_turn_to(executing, process, interpreter, pagemap_fd, deadline_ns);
    look_at_threads(executing, process, interpreter);
    bool was_cut_short = now_ns() >= deadline_ns;
    close(pagemap_fd);

    for (size_t i = 0; i < reader->thread_count; i++) {
        struct seen_thread *seen = table_find(&interpreter->threads, key_of(&reader->threads[i]));
        if (seen && seen->is_new_record)
            write_thread(trace, interpreter, seen, time_us);
        else if (seen && seen->record.stack && was_cut_short)
            trace_write(trace, RECORD_EXECUTING,
                        &(struct executing_record){time_us, process->id, .thread = seen->record.thread});
        if (seen)
            seen->misses = 0;
    }
    TABLE_FOR_EACH (struct seen_thread, seen, &interpreter->threads)
        if (seen->misses++ > FORGET_AFTER_MISSES)
            forget_thread(interpreter, seen);
}

uint32_t executing_running_stack(struct executing *executing, const struct process *process,
                                 struct interpreter *interpreter, int pagemap_fd, uint64_t deadline_ns)
{
    if (executing->frames_added >= MOST_FRAMES_ADDED)
        return 0;
    executing_turn_to(executing, process, interpreter, pagemap_fd, deadline_ns);
    struct python_reader *reader = &executing->reader;
    for (const struct python_thread *thread = reader->threads;
         thread < reader->threads + reader->thread_count && now_ns() < deadline_ns; thread++) {
        enum thread_activity state;
        pid_t outer_id = seen_thread_for(process, interpreter, thread)->outer_id;
        if (read_state(process, interpreter, thread, outer_id, &state) &&
            (state == THREAD_RUNNING || (state != THREAD_SLEEPING && reader->thread_count == 1)))
            return python_read_stack(reader, thread, false) ? define_stack(executing, process->id) : 0;
    }
    return 0;
}
