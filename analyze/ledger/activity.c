#include "ledger/activity.h"

#include "base/intern.h"
#include "cures/traits.h"

/* For one process. Beyond these, a new one takes the place of the one that was seen longest ago. */
enum { MOST_THREADS = 256, MOST_INPUTS = 16 };

static struct thread *thread_for(struct activity *activity, uint64_t id)
{
    struct thread *oldest = activity->threads.items;
    FOR_EACH (thread, &activity->threads) {
        if (thread->id == id)
            return thread;
        oldest = thread->time_us < oldest->time_us ? thread : oldest;
    }
    if (!oldest || activity->threads.count < MOST_THREADS)
        return vector_push(&activity->threads, (struct thread){0});
    *oldest = (struct thread){0};
    return oldest;
}

/* The user's code comes before a package's, a thread that runs before one that waits, and the main thread before
 * others. A line that sleeps has set nothing going, though a library that sleeps is polling for its workers. A
 * package's side threads only keep house. 0 is no claim. */
static unsigned claim_of(const struct thread *thread, struct line line)
{
    bool is_main = thread->id == thread->pid;
    enum frame_rank least_rank = is_main ? FRAME_RANK_PYTHON_PACKAGE : FRAME_RANK_OWN_INLINE;
    if ((thread->activity == THREAD_SLEEPING && !line.is_in_library) || line.rank < least_rank)
        return 0;
    return (unsigned)line.rank << 2 | (unsigned)(thread->activity == THREAD_RUNNING) << 1 | is_main;
}

/* What rose between two looks goes to the later one. */
static void take_line(struct activity *activity, struct running_line running, struct occasion occasion)
{
    bool is_same_look = activity->running.time_us == running.time_us;
    if (activity->running.snapshots != running.snapshots || !activity->running.stack_id) {
        activity->stretches.count = 0;
        activity->began_bytes = occasion.snapshot_bytes;
    } else if (!is_same_look && activity->running.line.key != running.line.key) {
        if (activity->seen_bytes > activity->began_bytes && activity->stretches.count < MOST_STRETCHES)
            vector_push(&activity->stretches,
                        (struct stretch){activity->running, activity->seen_bytes - activity->began_bytes});
        activity->began_bytes = activity->seen_bytes;
    }
    activity->seen_bytes = occasion.used_bytes;
    activity->running = running;
}

void activity_take_thread(struct activity *activity, struct catalog *catalog, const struct executing_record *record,
                          uint64_t pid, struct occasion occasion)
{
    if (!record->stack)
        FOR_EACH (thread, &activity->threads)
            thread->listed_us = thread->id == record->thread ? record->time_us : thread->listed_us;
    if (!record->stack || record->stack > catalog->links.count)
        return;
    struct thread *thread = thread_for(activity, record->thread);
    for (uint64_t depth = thread->stack_id ? record->unchanged_frames : 0; depth < TIMED_FRAMES; depth++)
        thread->since_us[depth] = record->time_us;
    thread->pid = pid;
    thread->id = record->thread;
    thread->time_us = thread->listed_us = activity->look_us = record->time_us;
    /* A sleeper that has just woken is ready to run, and still in the same place. */
    if (thread->activity != THREAD_SLEEPING || thread->stack_id != record->stack)
        thread->activity = record->state <= THREAD_SLEEPING ? (enum thread_activity)record->state : THREAD_UNKNOWN;
    thread->stack_id = record->stack;

    struct line line = stack_line(catalog, record->stack);
    unsigned claim = claim_of(thread, line);
    if (claim > (activity->running.time_us == record->time_us ? activity->running.claim : 0))
        take_line(activity, (struct running_line){line, record->stack, record->time_us, occasion.snapshots, claim},
                  occasion);
}

void activity_take_input(struct activity *activity, const struct input_record *record, uint64_t pid)
{
    const char *path = intern_text(record->path);
    struct input *input = NULL, *oldest = activity->inputs.items;
    FOR_EACH (known, &activity->inputs) {
        input = known->path == path ? known : input;
        oldest = known->last_us < oldest->last_us ? known : oldest;
    }
    if (!input)
        input = oldest && activity->inputs.count >= MOST_INPUTS ? oldest
                                                                : vector_push(&activity->inputs, (struct input){0});
    uint64_t read_bytes = min_u64(record->read_bytes, record->size_bytes);
    if (input->path != path || read_bytes < input->read_bytes || !input->read_bytes)
        *input = (struct input){.pid = pid, .path = path, .first_us = record->time_us, .first_read_bytes = read_bytes};
    input->last_us = read_bytes > input->read_bytes ? record->time_us : max_u64(input->last_us, input->first_us);
    input->read_bytes = read_bytes;
    input->size_bytes = record->size_bytes;
}

void activity_free(struct activity *activity)
{
    vector_free(&activity->threads);
    vector_free(&activity->stretches);
    vector_free(&activity->inputs);
}

/* A line that waits for an iterator goes round, though its objects may have the same addresses in every round. */
static bool is_looping(const struct stack *stack, const struct frame *line)
{
    if (line > stack->frames && line[-1].function && strcmp(line[-1].function, "__next__") == 0)
        return true;
    for (const struct frame *frame = stack->frames; frame < line; frame++)
        if (frame_has_trait(frame, TRAIT_LOOP))
            return true;
    return false;
}

uint64_t thread_since_us(const struct thread *thread, const struct frame *frame)
{
    const struct stack *stack = thread->stack;
    size_t depth = (size_t)(stack->frames + stack->count - 1 - frame);
    return depth < TIMED_FRAMES && !stack->is_cut && !is_looping(stack, frame) ? thread->since_us[depth]
                                                                               : thread->time_us;
}

const struct frame *thread_frame_at(const struct thread *thread, const struct frame *line)
{
    for (size_t i = 0; i < thread->stack->count; i++)
        if (thread->stack->frames[i].file == line->file && thread->stack->frames[i].line == line->line &&
            (line->line || frame_key(&thread->stack->frames[i]) == frame_key(line)))
            return &thread->stack->frames[i];
    return NULL;
}

const char *thread_activity_name(enum thread_activity activity)
{
    static const char *const names[] = {
        [THREAD_RUNNING] = "running", [THREAD_WAITING] = "waiting", [THREAD_SLEEPING] = "sleeping"};
    return names[activity];
}
