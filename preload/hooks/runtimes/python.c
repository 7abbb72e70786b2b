/* The provider for CPython. It finds the interpreter, and keeps the walker away from one that is exiting. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "hooks/runtimes/runtime.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"
#include "interpreters/cpython_walk.h"
#include "memtrace/session.h"

#define WALK_WAIT_NS (100 * MILLISECOND_NS) /* a walk takes microseconds, unless its thread is off the CPU */
#define FRAME_CHUNK_BYTES (16 * KIB)

enum { KEY_NO_LINE = 0x21 }; /* real keys are hashes */

static struct {
    atomic_bool is_ready; /* set last */
    void *(*thread_state)(void);
    void *const volatile *finalizing_thread; /* 3.6 has this variable and no function to ask */
    struct code_range evaluate;
    struct object loader; /* set if asking for the thread state may enter the dynamic linker */
    uintptr_t start, end, runtime;
    _Atomic uintptr_t offered; /* the PyInterpreterState that the recorder was told of */
} interpreter;

static SET_ASIDE struct cpython python;
static atomic_int walkers;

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

static uint64_t working_folder_key(void)
{
    struct stat folder;
    return syscall(SYS_newfstatat, AT_FDCWD, ".", &folder, 0) == 0 ? hash_pair(folder.st_dev, folder.st_ino) : 0;
}

static int has_finalizing_thread(void)
{
    return *interpreter.finalizing_thread != NULL;
}

static bool recognise(const struct object *object)
{
    uintptr_t thread_state = object_symbol(object, "PyGILState_GetThisThreadState", NULL);
    if (!thread_state || interpreter.is_ready)
        return thread_state && thread_state == (uintptr_t)interpreter.thread_state;

    bool is_free_threaded = object_symbol(object, "_Py_DecRefShared", NULL);
    /* Up to 3.12, a build that traces references has longer objects. Later, every build has that function. */
    unsigned minor = minor_version(object);
    bool is_debug = object_symbol(object, "_Py_NegativeRefcount", NULL) ||
                    (minor <= 12 && object_symbol(object, "_Py_ForgetReference", NULL));
    const struct cpython_layout *layout = is_debug ? NULL : cpython_layout(minor, is_free_threaded);
    uintptr_t is_finalizing = object_symbol(object, "Py_IsFinalizing", NULL);
    is_finalizing = is_finalizing ? is_finalizing : object_symbol(object, "_Py_IsFinalizing", NULL);
    interpreter.finalizing_thread = (void *const *)object_variable(object, "_Py_Finalizing");
    if (!layout || !(is_finalizing || interpreter.finalizing_thread)) {
        runtime_send_note(NOTE_PYTHON_UNSUPPORTED);
        return false;
    }
    cpython_set_layout(&python, layout);
    python.is_finalizing = is_finalizing ? (int (*)(void))is_finalizing : has_finalizing_thread;
    python.code_type = object_variable(object, "PyCode_Type");
    python.string_type = object_variable(object, "PyUnicode_Type");
    python.bytes_type = object_variable(object, "PyBytes_Type");
    python.folder_key = working_folder_key();
    interpreter.thread_state = (void *(*)(void))thread_state;
    interpreter.evaluate = code_range_of(object, "_PyEval_EvalFrameDefault");
    if (layout->state_is_thread_local && *object->map->l_name)
        object_at(getauxval(AT_BASE), &interpreter.loader);
    interpreter.start = object->start;
    interpreter.end = object->end;
    interpreter.runtime = object_variable(object, "_PyRuntime");
    interpreter.is_ready = true;
    if (is_free_threaded)
        runtime_send_note(NOTE_PYTHON_FREE_THREADED);
    return true;
}

static void forget(void)
{
    interpreter.is_ready = false;
    interpreter.offered = 0;
}

static RARE_PATH void send_offer(void)
{
    struct python_offer offer = {.type = MESSAGE_PYTHON,
                                 .ring_version = RING_VERSION,
                                 .minor = python.layout.minor,
                                 .is_free_threaded = python.layout.is_free_threaded,
                                 .module_start = interpreter.start,
                                 .module_end = interpreter.end,
                                 .runtime = interpreter.runtime,
                                 .interpreter = interpreter.offered,
                                 .code_type = python.code_type,
                                 .string_type = python.string_type,
                                 .bytes_type = python.bytes_type,
                                 .folder_key = python.folder_key,
                                 .pthread = (uintptr_t)pthread_self(),
                                 .thread_id = (uint64_t)syscall(SYS_gettid)};
    attach_offer_memory(&offer, sizeof offer);
}

/* The first thread state leads to all others. A child of vfork would offer its parent's memory as its own. */
static void offer_once(uintptr_t state)
{
    uintptr_t none = 0;
    if (UNLIKELY(!interpreter.offered) && state && channel_is_owner() &&
        atomic_compare_exchange_strong(&interpreter.offered, &none, word_at(&python, state, STATE_INTERPRETER)))
        send_offer();
}

static void walk_thread(struct runtime_walk *walk)
{
    walkers++;
    /* The dynamic linker calls malloc while it rearranges thread-local storage, and cannot be entered again then. */
    uintptr_t caller = walk->native < walk->native_end ? walk->native->address : 0;
    bool is_in_loader = caller >= interpreter.loader.start && caller < interpreter.loader.end;
    if (interpreter.is_ready && python.is_finalizing()) {
        interpreter.offered = 0; /* a program may start another */
    } else if (interpreter.is_ready && !is_in_loader) {
        uintptr_t state = (uintptr_t)interpreter.thread_state();
        offer_once(state);
        walk->count = cpython_walk(&python, state, walk->frames, MAX_STACK_FRAMES, walk->depth, &walk->is_cut);
    }
    /* A free-threaded interpreter maps room for all of the job's objects as it starts, which its native frames would
     * not tell anybody. */
    if (!walk->count && walk->is_called_by_interpreter && python.layout.is_free_threaded)
        walk->frames[walk->count++] = (struct interpreted_frame){.key = KEY_NO_LINE, .run = UINTPTR_MAX};
}

static void end_walk(const struct runtime_walk *walk)
{
    (void)walk;
    walkers--;
}

static uintptr_t evaluates(uintptr_t address, uintptr_t frame_end, uintptr_t *evaluations)
{
    if (python.layout.entries == ENTRY_SHIM || python.layout.first_c_frame)
        return frame_end;
    return *evaluations += code_range_has(interpreter.evaluate, address);
}

static size_t spell(const struct interpreted_frame *frame, char *buffer, size_t size)
{
    static const char left_out[] = SPELLING_LEFT_OUT, no_line[] = "(objects, from any line)\0<python>";
    if (frame->function)
        return interpreter.is_ready && !python.is_finalizing() ? cpython_spell(&python, frame->function, buffer, size)
                                                               : 0;
    size = frame->key == KEY_LEFT_OUT ? sizeof left_out : sizeof no_line;
    memcpy(buffer, frame->key == KEY_LEFT_OUT ? left_out : no_line, size);
    return size;
}

/* From 3.11, each time that a call passes the end of one such chunk. */
static bool maps_frames(uintptr_t caller, size_t size)
{
    return size == FRAME_CHUNK_BYTES && interpreter.offered && caller >= interpreter.start && caller < interpreter.end;
}

/* An exiting interpreter unmaps the frames of daemon threads, which may be walking them. */
static void before_unmap(void)
{
    if (!walkers || !interpreter.is_ready || !python.is_finalizing())
        return;
    for (uint64_t start = now_ns(); walkers > 0 && now_ns() - start < WALK_WAIT_NS;)
        sched_yield();
}

static void after_fork(void)
{
    walkers = 0;
    if (interpreter.offered)
        send_offer();
}

const struct runtime python_runtime = {
    .language = FRAME_PYTHON,
    .recognise = recognise,
    .forget = forget,
    .walk = walk_thread,
    .end_walk = end_walk,
    .walks_alone = true,
    .evaluates = evaluates,
    .spell = spell,
    .maps_frames = maps_frames,
    .before_unmap = before_unmap,
    .after_fork = after_fork,
};
