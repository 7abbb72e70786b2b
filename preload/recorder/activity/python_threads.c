#include "recorder/activity/python_threads.h"

enum {
    DEBUG_OFFSETS_FIRST_THREAD = 72, /* from 3.13, _PyRuntime starts with a table of offsets */
    LONGEST_THREAD_LIST = 4096,      /* ends a list that goes in circles */

    /* Traces before and after the frames are described. A tight loop can give the same torn chain twice. */
    RESTING_TRACES = 1,
    RUNNING_TRACES = 3,
    SPARE_TRACES = 3, /* for those that meet a frame as it is freed */
};

static size_t pthread_offset(unsigned minor)
{
    return minor == 12 ? 136 : (minor >= 7 && minor <= 10) || minor >= 15 ? 176 : 152;
}

static uintptr_t find_first_thread(struct cpython *python, const struct python_offer *offer)
{
    size_t offset = offer->minor <= 10   ? 8
                    : offer->minor == 11 ? 16
                    : offer->minor == 12 ? 72
                                         : word_at(python, offer->runtime, DEBUG_OFFSETS_FIRST_THREAD);
    return offset ? offer->interpreter + offset : 0;
}

/* Python knows the kernel's id only from 3.11, and then not always after fork. */
static size_t find_id_offset(struct cpython *python, const struct python_offer *offer)
{
    static const size_t offsets[] = {720, 208, 48, 32}; /* glibc and musl, each on x86-64 and aarch64 */
    for (size_t i = 0; i < LENGTH_OF(offsets); i++) {
        python->has_failed = false;
        if ((uint32_t)int_at(python, offer->pthread, offsets[i]) == offer->thread_id && !python->has_failed)
            return offsets[i];
    }
    return 0;
}

static uintptr_t oldest_pthread(struct cpython *python, uintptr_t first_thread)
{
    uintptr_t oldest = 0, state = word_at(python, first_thread, 0);
    for (size_t i = 0; i < LONGEST_THREAD_LIST && is_pointer(state); i++, state = word_at(python, state, STATE_NEXT))
        oldest = state;
    return word_at(python, oldest, pthread_offset(python->layout.minor));
}

static bool turn_to(struct python_reader *reader, struct python_process *process, uint64_t salt)
{
    struct cpython *python = &reader->python;
    const struct python_offer *offer = &process->offer;
    const struct cpython_layout *layout = cpython_layout(offer->minor, offer->is_free_threaded);
    if (!layout)
        return false;
    reader->process = process;
    cpython_set_layout(python, layout);
    python->code_type = offer->code_type;
    python->string_type = offer->string_type;
    python->bytes_type = offer->bytes_type;
    python->folder_key = offer->folder_key;
    python->salt = salt;
    python->has_failed = false;
    if (!process->first_thread) {
        process->first_thread = find_first_thread(python, offer);
        process->offer.pthread = offer->pthread ? offer->pthread : oldest_pthread(python, process->first_thread);
        process->id_offset = find_id_offset(python, offer);
    }
    python->has_failed = false;
    return process->first_thread;
}

static bool is_in_interpreter(struct python_reader *reader, uintptr_t state)
{
    return is_pointer(state) &&
           word_at(&reader->python, state, STATE_INTERPRETER) == reader->process->offer.interpreter;
}

static uint64_t id_of(struct python_reader *reader, uintptr_t state)
{
    struct cpython *python = &reader->python;
    size_t offset = reader->process->id_offset;
    return offset ? (uint32_t)int_at(python, word_at(python, state, pthread_offset(python->layout.minor)), offset) : 0;
}

void python_list_threads(struct python_reader *reader, struct python_process *process, uint64_t salt)
{
    reader->thread_count = 0;
    if (!turn_to(reader, process, salt))
        return;
    struct cpython *python = &reader->python;
    uintptr_t newest_first[MOST_PYTHON_THREADS];
    size_t count = 0;
    for (uintptr_t state = word_at(python, process->first_thread, 0);
         count < LONGEST_THREAD_LIST && is_in_interpreter(reader, state); state = word_at(python, state, STATE_NEXT))
        newest_first[count++ % MOST_PYTHON_THREADS] = state;
    for (size_t i = 1; i <= min_u64(count, MOST_PYTHON_THREADS); i++) {
        python->has_failed = false;
        struct python_thread thread = {.state = newest_first[(count - i) % MOST_PYTHON_THREADS]};
        thread.id = id_of(reader, thread.state);
        if (thread.id || !process->id_offset)
            reader->threads[reader->thread_count++] = thread;
    }
}

/* False unless it reached the outermost frame, of a thread that is still the same. */
static bool trace_chain(struct python_reader *reader, const struct python_thread *thread, struct chain *chain)
{
    struct cpython *python = &reader->python;
    reader->refresh(python->context);
    python->has_failed = false;
    uintptr_t frame = is_in_interpreter(reader, thread->state) ? cpython_innermost_frame(python, thread->state) : 0;
    for (chain->count = 0; is_pointer(frame) && chain->count < DEEPEST_CHAIN;
         frame = word_at(python, frame, python->layout.caller))
        chain->links[chain->count++] = (struct link){frame, word_at(python, frame, python->layout.code) & ~(uintptr_t)3,
                                                     int_at(python, frame, python->layout.position)};
    return chain->count && !frame && !python->has_failed;
}

static const struct link *from_outside(const struct chain *chain, size_t index)
{
    return &chain->links[chain->count - 1 - index];
}

static size_t count_agreeing(const struct chain *first, const struct chain *later, size_t most)
{
    size_t count = 0;
    while (count < min_u64(most, later->count)) {
        const struct link *one = from_outside(first, count), *other = from_outside(later, count);
        if (one->frame != other->frame || one->code != other->code)
            break;
        count++;
        if (one->position != other->position)
            break;
    }
    return count;
}

/* How many outer links of the first trace are left after this many more; 0 if they could not be made. */
static size_t confirm(struct python_reader *reader, const struct python_thread *thread, size_t agreed, unsigned traces)
{
    for (unsigned tries = traces + SPARE_TRACES; traces && tries; tries--) {
        size_t count =
            trace_chain(reader, thread, &reader->later) ? count_agreeing(&reader->first, &reader->later, agreed) : 0;
        agreed = count ? count : agreed;
        traces -= count > 0;
    }
    return traces ? 0 : agreed;
}

static void describe(struct python_reader *reader, size_t agreed)
{
    struct python_stack *stack = &reader->stack;
    bool is_cut = false;
    stack->count = cpython_walk_from(&reader->python, from_outside(&reader->first, agreed - 1)->frame, 0, stack->frames,
                                     MAX_STACK_FRAMES, DEEPEST_CHAIN, &is_cut);
    if (is_cut || reader->python.has_failed)
        stack->count = 0;
    for (size_t i = 0; i < stack->count / 2; i++) {
        struct interpreted_frame inner = stack->frames[i];
        stack->frames[i] = stack->frames[stack->count - 1 - i];
        stack->frames[stack->count - 1 - i] = inner;
    }
    for (size_t i = 0; i < stack->count; i++)
        stack->marks[i] = python_call_mark(&reader->python, &reader->process->kinds, &stack->frames[i]);
}

/* The chain also has frames that are not shown. */
static void keep_agreed_frames(struct python_reader *reader, size_t agreed)
{
    struct python_stack *stack = &reader->stack;
    size_t kept = 0;
    for (size_t i = 0, link = 0; i < stack->count; i++) {
        if (!stack->frames[i].function)
            continue;
        while (link < agreed && from_outside(&reader->first, link)->frame != stack->frames[i].address)
            link++;
        if (link == agreed || from_outside(&reader->first, link++)->code != stack->frames[i].function)
            break;
        kept = i + 1;
    }
    stack->count = kept;
}

bool python_read_stack(struct python_reader *reader, const struct python_thread *thread, bool is_running)
{
    unsigned traces = is_running ? RUNNING_TRACES : RESTING_TRACES;
    reader->stack.count = 0;
    for (unsigned tries = is_running ? SPARE_TRACES : 1; tries && !reader->stack.count; tries--) {
        size_t agreed = trace_chain(reader, thread, &reader->first) ? reader->first.count : 0;
        if (!agreed || !(agreed = confirm(reader, thread, agreed, traces - 1)))
            continue;
        describe(reader, agreed);
        keep_agreed_frames(reader, reader->stack.count ? confirm(reader, thread, agreed, traces) : 0);
    }
    /* A new thread may have been given the state of one that has ended. */
    return reader->stack.count && id_of(reader, thread->state) == thread->id;
}

bool python_spell(struct python_reader *reader, const struct interpreted_frame *frame, char *buffer, size_t size)
{
    struct cpython *python = &reader->python;
    if (!frame->function) {
        memcpy(buffer, SPELLING_LEFT_OUT, sizeof SPELLING_LEFT_OUT);
        return true;
    }
    python->has_failed = false;
    cpython_spell(python, frame->function, buffer, size);
    return cpython_function_key(python, frame->function) == frame->key && !python->has_failed;
}
