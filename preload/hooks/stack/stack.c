#include "hooks/stack/stack.h"

#include "hooks/runtimes/python.h"
#include "hooks/stack/modules.h"
#include "hooks/stack/unwind.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"

enum {
    MAX_NATIVE_FRAMES = 384,  /* more than are kept, as the interpreter's own are dropped */
    LEAST_NATIVE_FRAMES = 32, /* these innermost ones never give way to Python frames */
    SHALLOW_DEPTH = 256,
    FULL_DEPTH = 1 << 16,
    WORKSPACES = 256,
    KEPT_WORKSPACES = 16,
    SENT_KEYS = 1 << 13,
};

/* Too large for a small thread stack, so threads borrow one from a pool. */
struct workspace {
    _Alignas(64) atomic_bool is_taken;
    size_t native_count, python_count, frame_count;
    struct stack_frame frames[MAX_STACK_FRAMES];
    struct native_frame native[MAX_NATIVE_FRAMES];
    struct python_frame python[MAX_STACK_FRAMES];
    char text[4096];
    struct walk_cache cache;
};

static struct workspace first_workspace;
static _Atomic(void *) workspaces[WORKSPACES] = {&first_workspace};

/* Keys that the recorder has. One that was pushed out of here is merely sent again. */
static _Atomic uint64_t sent[SENT_KEYS];

static bool was_sent(uint64_t key)
{
    return atomic_load_explicit(&sent[(key >> 1) % SENT_KEYS], memory_order_acquire) == key;
}

static bool mark_sent(uint64_t key)
{
    atomic_store_explicit(&sent[(key >> 1) % SENT_KEYS], key, memory_order_release);
    return true;
}

static inline bool take(struct workspace *workspace)
{
    return !atomic_load_explicit(&workspace->is_taken, memory_order_relaxed) &&
           !atomic_exchange(&workspace->is_taken, true);
}

/* A thread goes back to the one that it had, which holds its own last stacks. */
static inline struct workspace *borrow_workspace(void)
{
    if (thread.keeps_workspace || LIKELY(take(workspaces[thread.workspace])))
        return workspaces[thread.workspace];
    for (unsigned number = 0; number < WORKSPACES; number++) {
        struct workspace *workspace = map_once(&workspaces[number], sizeof *workspace);
        if (!workspace || take(workspace)) {
            thread.workspace = workspace ? number : 0;
            return workspace;
        }
    }
    return NULL;
}

void stack_after_fork(void)
{
    struct workspace *workspace;
    for (size_t i = 0; i < WORKSPACES && (workspace = workspaces[i]); i++)
        if (workspace->is_taken) /* a write would copy the parent's page */
            workspace->is_taken = false;
    thread.keeps_workspace = false;
    python_after_fork();
    unwind_after_fork();
}

static inline void add_frame(struct workspace *work, uint64_t owner_key, uint64_t position)
{
    if (work->frame_count < MAX_STACK_FRAMES)
        work->frames[work->frame_count++] = (struct stack_frame){owner_key, position};
}

static inline void add_native_frame(struct workspace *work, const struct native_frame *frame)
{
    const struct module *module = &modules[frame->module];
    add_frame(work, module->key, frame->module ? frame->address - module->object.bias : 0);
}

static size_t add_python_frames(struct workspace *work, size_t next, uintptr_t last_run)
{
    for (; next < work->python_count && work->python[next].run <= last_run; next++)
        add_frame(work, work->python[next].key, work->python[next].line);
    return next;
}

/* Python frames take the place of the interpreter's native ones. */
static void interleave(struct workspace *work)
{
    size_t outermost = SIZE_MAX, next = 0;
    for (size_t i = 0; i < work->native_count; i++)
        if (modules[work->native[i].module].role == MODULE_INTERPRETER)
            outermost = i;
    uintptr_t evaluations = 0;
    for (size_t i = 0; i < work->native_count; i++) {
        const struct native_frame *frame = &work->native[i];
        if (modules[frame->module].role == MODULE_INTERPRETER)
            next = add_python_frames(work, next, i == outermost ? UINTPTR_MAX : python_evaluates(frame, &evaluations));
        else if (work->frame_count < LEAST_NATIVE_FRAMES ||
                 work->frame_count + work->python_count - next + 1 < MAX_STACK_FRAMES)
            add_native_frame(work, frame);
    }
    add_python_frames(work, next, UINTPTR_MAX); /* the native walk ended early, as it does at generated code */
}

static SLOW_PATH bool announce(struct workspace *work, uint64_t key)
{
    for (size_t i = 0; i < work->native_count; i++) {
        const struct module *module = &modules[work->native[i].module];
        if (module->key && !was_sent(module->key) &&
            !(modules_announce(module, work->text, sizeof work->text) && mark_sent(module->key)))
            return false;
    }
    for (size_t i = 0; i < work->python_count; i++) {
        const struct python_frame *frame = &work->python[i];
        if (!was_sent(frame->key) && !(python_announce(frame, work->text, sizeof work->text) && mark_sent(frame->key)))
            return false;
    }
    struct definition_event event = {.key = key};
    return channel_send(EVENT_STACK, 0, &event, sizeof event, work->frames, work->frame_count * sizeof *work->frames) &&
           mark_sent(key);
}

static SLOW_PATH uint64_t walk(struct workspace *work, size_t python_depth, struct cached_walk *cached)
{
    unwind_prefetch(work->native, work->native_count);
    work->native_count = unwind_stack(work->native, MAX_NATIVE_FRAMES, cached);
    bool has_python = python_begin_walk();
    uintptr_t caller = work->native_count ? work->native[0].address : 0;
    work->python_count = has_python ? python_walk(work->python, MAX_STACK_FRAMES, python_depth, caller) : 0;
    if (has_python && !work->python_count && caller && modules[work->native[0].module].role == MODULE_INTERPRETER)
        work->python_count = python_stand_in(work->python);
    work->frame_count = 0;
    if (work->python_count)
        interleave(work);
    else
        for (size_t i = 0; i < work->native_count; i++)
            add_native_frame(work, &work->native[i]);

    uint64_t key = 0;
    for (size_t i = 0; i < work->frame_count; i++)
        key = hash_add(key, work->frames[i].owner_key + work->frames[i].position);
    key |= 1;
    if (!was_sent(key) && !announce(work, key))
        key = 0;
    if (has_python)
        python_end_walk();
    else if (cached)
        cached->stack_key = key;
    return key;
}

/* The same native frames may run other Python code, so the cache serves only a process without an interpreter. */
static uint64_t capture(size_t python_depth)
{
    struct workspace *work = borrow_workspace();
    if (!work)
        return 0;
    uintptr_t origin = (uintptr_t)__builtin_frame_address(0);
    uint32_t unloads = sample_bytes < FREQUENT_SAMPLE_BYTES && !python_is_present() ? unwind_unloads() : 0;
    uint64_t key = unloads ? walk_cache_find(&work->cache, origin, unloads) : 0;
    if (!key)
        key = walk(work, python_depth, unloads ? walk_cache_start(&work->cache, origin, unloads) : NULL);
    /* Taking it anew would be a tenth of each call's cost. A thread that ends never gives it back, so few may. */
    thread.keeps_workspace = sample_bytes == 0 && thread.workspace < KEPT_WORKSPACES;
    if (!thread.keeps_workspace)
        atomic_store_explicit(&work->is_taken, false, memory_order_release);
    return key;
}

uint64_t stack_capture(void)
{
    return capture(FULL_DEPTH);
}

uint64_t stack_capture_shallow(void)
{
    return capture(SHALLOW_DEPTH);
}
