#include "hooks/runtimes/python.h"

#include <sched.h>
#include <sys/auxv.h>

#include "hooks/transport/channel.h"
#include "memtrace/records.h"

enum {
    OWNED_BY_C_STACK = 3,
    EXACT_FRAMES = 96, /* this many are kept whether or not they repeat */
    SEEN_CALLS = 128,  /* more than the frames that fit beyond those */
};

static struct {
    _Atomic(const struct python_layout *) layout; /* set last */
    void *(*thread_state)(void);
    int (*is_finalizing)(void);
    void *const volatile *finalizing_thread; /* 3.6 has this variable instead */
    uintptr_t evaluate_start;
    size_t evaluate_size;
    struct object loader; /* set if asking for the thread state may enter the dynamic linker */
} python;

static atomic_int walkers;

/* Frames that stand for something other than a call. Real keys are hashes. */
enum { KEY_LEFT_OUT = 0x1f, KEY_NO_LINE = 0x21 };

static void send_note(enum note_code code)
{
    struct process_event event = {.time_ns = now_ns(), .value = code};
    channel_send(EVENT_NOTE, 0, &event, sizeof event, NULL, 0);
}

/* The minor version of a Python 3 whose structures are final, or 0. */
static unsigned minor_version(const struct object *object)
{
    const unsigned long *hex = (const unsigned long *)object_symbol(object, "Py_Version", NULL);
    if (hex)
        return *hex >> 24 == 3 && (*hex & 0xf0) >= 0xc0 ? (*hex >> 16) & 0xff : 0;
    const char *(*describe)(void) = (const char *(*)(void))object_symbol(object, "Py_GetVersion", NULL);
    const char *text = describe ? describe() : "";
    unsigned minor = 0;
    for (text = starts_with(text, "3.") ? text + 2 : ""; *text >= '0' && *text <= '9'; text++)
        minor = minor * 10 + (unsigned)(*text - '0');
    return minor;
}

bool python_recognise(const struct object *object)
{
    uintptr_t thread_state = object_symbol(object, "PyGILState_GetThisThreadState", NULL);
    if (!thread_state || python.layout)
        return thread_state && thread_state == (uintptr_t)python.thread_state;

    bool is_free_threaded = object_symbol(object, "_Py_DecRefShared", NULL);
    /* Up to 3.12, a build that traces references has longer objects. Later, every build has that function. */
    unsigned minor = minor_version(object);
    bool is_debug = object_symbol(object, "_Py_NegativeRefcount", NULL) ||
                    (minor <= 12 && object_symbol(object, "_Py_ForgetReference", NULL));
    const struct python_layout *layout = is_debug ? NULL : python_layout(minor, is_free_threaded);
    uintptr_t is_finalizing = object_symbol(object, "Py_IsFinalizing", NULL);
    python.is_finalizing =
        (int (*)(void))(is_finalizing ? is_finalizing : object_symbol(object, "_Py_IsFinalizing", NULL));
    python.finalizing_thread = (void *const *)object_variable(object, "_Py_Finalizing");
    if (!layout || !(python.is_finalizing || python.finalizing_thread)) {
        send_note(NOTE_PYTHON_UNSUPPORTED);
        return false;
    }
    python.thread_state = (void *(*)(void))thread_state;
    python.evaluate_start = object_symbol(object, "_PyEval_EvalFrameDefault", &python.evaluate_size);
    python_code_prepare(layout, object);
    if (layout->state_is_thread_local && *object->map->l_name)
        object_at(getauxval(AT_BASE), &python.loader);
    python.layout = layout;
    if (is_free_threaded)
        send_note(NOTE_PYTHON_FREE_THREADED);
    return true;
}

void python_forget(void)
{
    python.layout = NULL;
}

bool python_is_present(void)
{
    return atomic_load_explicit(&python.layout, memory_order_acquire);
}

static bool is_finalizing(void)
{
    return python.is_finalizing ? python.is_finalizing() != 0 : *python.finalizing_thread != NULL;
}

bool python_begin_walk(void)
{
    if (!python_is_present())
        return false;
    walkers++;
    return true;
}

void python_end_walk(void)
{
    walkers--;
}

void python_before_unmap(void)
{
    if (!walkers || !python.layout || !is_finalizing())
        return;
    for (uint64_t start = now_ns(); walkers > 0 && now_ns() - start < 100 * MILLISECOND_NS;)
        sched_yield();
}

void python_after_fork(void)
{
    walkers = 0;
}

/* An exiting interpreter frees the states of daemon threads, so a pointer counts only if it was read before that. */
static const char *follow(const char *object, size_t offset)
{
    const char *pointer = object ? pointer_at(object, offset) : NULL;
    return is_pointer(pointer) && !is_finalizing() ? pointer : NULL;
}

/* Adds the frame's call site to a small set, and says whether it was there. */
static bool is_repeat(const struct python_layout *layout, const char *frame, uint32_t seen[SEEN_CALLS])
{
    uint64_t hash = hash_pair((uintptr_t)pointer_at(frame, layout->code), (uint32_t)int_at(frame, layout->position));
    uint32_t mark = (uint32_t)(hash >> 32) | 1;
    for (size_t i = 0; i < SEEN_CALLS; i++) {
        uint32_t *slot = &seen[(hash + i) % SEEN_CALLS];
        if (*slot == mark)
            return true;
        if (!*slot) {
            *slot = mark;
            break;
        }
    }
    return false;
}

size_t python_walk(struct python_frame *frames, size_t capacity, size_t depth, uintptr_t caller)
{
    /* The dynamic linker calls malloc while it rearranges thread-local storage, and cannot be entered again then. */
    const struct python_layout *layout = python.layout;
    if (!layout || (caller >= python.loader.start && caller < python.loader.end) || is_finalizing())
        return 0;
    const char *state = python.thread_state(), *frame = follow(state, layout->current_frame);
    const char *c_frame = layout->first_c_frame ? follow(state, layout->first_c_frame) : NULL;
    if (layout->has_c_frame)
        frame = follow(frame, layout->c_frame_current);

    uint32_t seen[SEEN_CALLS] = {0};
    const char *skipped = NULL;
    size_t count = 0, run_start = 0;
    uintptr_t runs = 0;
    for (; frame && count < capacity && depth; depth--, frame = follow(frame, layout->caller)) {
        bool is_shim = layout->entries == ENTRY_SHIM && frame[layout->owner] >= OWNED_BY_C_STACK;
        if (!is_shim && (count < EXACT_FRAMES || !is_repeat(layout, frame, seen))) {
            if (skipped && count + 1 < capacity) /* what this frame called */
                count += python_code_describe(layout, skipped, &frames[count]);
            count += python_code_describe(layout, frame, &frames[count]);
            skipped = NULL;
        } else if (!is_shim) {
            if (skipped && frames[count - 1].code)
                frames[count++] = (struct python_frame){.key = KEY_LEFT_OUT};
            skipped = frame;
        }
        if (is_shim || layout->entries == ENTRY_EVERY_FRAME || (layout->is_entry && frame[layout->is_entry])) {
            runs++;
            while (run_start < count)
                frames[run_start++].run = is_shim ? (uintptr_t)frame : c_frame ? (uintptr_t)c_frame : runs;
            c_frame = follow(c_frame, layout->next_c_frame);
        }
    }
    while (run_start < count)
        frames[run_start++].run = UINTPTR_MAX;
    return count;
}

size_t python_stand_in(struct python_frame *frame)
{
    *frame = (struct python_frame){.key = KEY_NO_LINE, .run = UINTPTR_MAX};
    const struct python_layout *layout = python.layout;
    return layout && layout->is_free_threaded;
}

uintptr_t python_evaluates(const struct native_frame *frame, uintptr_t *evaluations)
{
    const struct python_layout *layout = python.layout;
    if (layout && (layout->entries == ENTRY_SHIM || layout->first_c_frame))
        return frame->frame_end;
    return *evaluations += frame->address - python.evaluate_start < python.evaluate_size;
}

bool python_announce(const struct python_frame *frame, char *buffer, size_t size)
{
    const struct python_layout *layout = python.layout;
    struct definition_event event = {.key = frame->key};
    if (!frame->code) {
        static const char left_out[] = "(repeated calls left out)\0<python>",
                          no_line[] = "(objects, from any line)\0<python>";
        return frame->key == KEY_LEFT_OUT ? channel_send(EVENT_CODE, 0, &event, sizeof event, left_out, sizeof left_out)
                                          : channel_send(EVENT_CODE, 0, &event, sizeof event, no_line, sizeof no_line);
    }
    if (!layout || is_finalizing())
        return false;
    return channel_send(EVENT_CODE, 0, &event, sizeof event, buffer,
                        python_code_spell(layout, frame->code, buffer, size));
}
