#include "hooks/stack/stack.h"

#include <limits.h>

#include "hooks/stack/modules.h"
#include "hooks/stack/unwind.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"

#define WHOLE_STACK_BYTES (16 * MIB) /* blocks of this size are too few to crowd the recorder's table */

enum {
    MAX_NATIVE_FRAMES = 384,  /* more than are kept, as the interpreter's own are dropped */
    LEAST_NATIVE_FRAMES = 32, /* these innermost ones never give way to interpreted frames */
    SHALLOW_DEPTH = 256,      /* interpreted frames looked at: a few more than are kept */
    FULL_DEPTH = 1 << 16,     /* beyond any recursion that works, and it ends a walk that goes in circles */
    WORKSPACES = 256,         /* threads in a walk at once: one for each core of a large node */
    KEPT_WORKSPACES = 16,     /* a thread that ends never gives back one that it keeps */
    UNCACHED_WALKS = 1000,    /* these take as long as touching the cache's pages, which most processes never do */
    SENT_KEYS = 1 << 13,      /* 64 KiB, for the stacks and functions that a job keeps coming back to */
};

/* Too large for a small thread stack, so threads borrow one from a pool. */
struct workspace {
    _Alignas(64) atomic_bool is_taken;
    bool is_cut;
    size_t native_count, frame_count;
    uint64_t walk_count;
    const struct native_frame *first_kept;
    struct runtime_walk walks[RUNTIME_COUNT];
    struct stack_frame frames[MAX_STACK_FRAMES];
    struct native_frame native[MAX_NATIVE_FRAMES];
    char text[PATH_MAX];
    struct walk_cache cache;
    struct interpreted_frame interpreted[RUNTIME_COUNT][MAX_STACK_FRAMES];
};

static SET_ASIDE struct workspace first_workspace;
static SET_ASIDE _Atomic(void *) workspaces[WORKSPACES];

/* Keys that the recorder has. One that was pushed out of here is merely sent again. */
static SET_ASIDE _Atomic uint64_t sent[SENT_KEYS];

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
    if (UNLIKELY(!atomic_load_explicit(&workspaces[0], memory_order_relaxed)))
        workspaces[0] = &first_workspace; /* an initializer would put the array on the pages that every start writes */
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
    RUNTIMES_CALL(after_fork);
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
    if (LIKELY(frame->module)) {
        add_frame(work, module->key, frame->address - module->object.bias);
    } else {
        struct generated_code code = modules_find_generated(frame->address);
        add_frame(work, code.object ? code.key : 0, code.object ? code.offset : 0);
    }
}

/* How far the frames of one runtime have been placed. */
struct progress {
    const struct interpreted_frame *next, *end;
    uintptr_t evaluations;
};

static inline void add_interpreted_frames(struct workspace *work, struct progress *progress, uintptr_t last_run)
{
    for (; progress->next < progress->end && progress->next->run <= last_run; progress->next++)
        add_frame(work, progress->next->key, progress->next->line);
}

/* Interpreted frames take the place of their interpreter's native ones. */
static void interleave(struct workspace *work)
{
    const struct native_frame *end = work->native + work->native_count;
    struct progress of[RUNTIME_COUNT];
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        of[runtime] =
            (struct progress){work->interpreted[runtime], work->interpreted[runtime] + work->walks[runtime].count, 0};
    for (const struct native_frame *frame = work->first_kept; frame < end; frame++) {
        unsigned runtime = modules[frame->module].role - MODULE_INTERPRETER;
        if (runtime < RUNTIME_COUNT && work->walks[runtime].count) {
            if (runtimes[runtime]->keeps && runtimes[runtime]->keeps(frame->address, frame == work->first_kept))
                add_native_frame(work, frame);
            add_interpreted_frames(
                work, &of[runtime],
                frame == work->walks[runtime].outermost
                    ? UINTPTR_MAX
                    : runtimes[runtime]->evaluates(frame->address, frame->frame_end, &of[runtime].evaluations));
            continue;
        }
        size_t to_come = 0;
        for (runtime = 0; runtime < RUNTIME_COUNT; runtime++)
            to_come += (size_t)(of[runtime].end - of[runtime].next);
        if (work->frame_count < LEAST_NATIVE_FRAMES || work->frame_count + to_come + 1 < MAX_STACK_FRAMES)
            add_native_frame(work, frame);
    }
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++) /* the native walk ends early at generated code */
        add_interpreted_frames(work, &of[runtime], UINTPTR_MAX);
}

static bool is_among(const struct stack_frame *frame, const struct stack_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (frames[i].owner_key == frame->owner_key && frames[i].position == frame->position)
            return true;
    return false;
}

static bool is_interpreted(const struct workspace *work, const struct stack_frame *frame)
{
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        for (size_t i = 0; i < work->walks[runtime].count; i++)
            if (work->walks[runtime].frames[i].key == frame->owner_key)
                return true;
    return false;
}

/* Recursion makes stacks without number. This keeps each frame once, and the innermost `most` of each kind. */
static RARE_PATH void shorten(struct workspace *work, size_t most)
{
    size_t count = 0, of_kind[2] = {0};
    for (const struct stack_frame *frame = work->frames; frame < work->frames + work->frame_count; frame++)
        if (!is_among(frame, work->frames, count) && of_kind[is_interpreted(work, frame)]++ < most)
            work->frames[count++] = *frame;
    work->is_cut |= count < work->frame_count;
    work->frame_count = count;
}

static bool announce_function(struct workspace *work, size_t runtime, const struct interpreted_frame *frame)
{
    struct definition_event event = {.key = frame->key, .language = runtimes[runtime]->language};
    size_t size = runtimes[runtime]->spell(frame, work->text, sizeof work->text);
    return size && channel_send(EVENT_CODE, 0, &event, sizeof event, work->text, size) && mark_sent(frame->key);
}

static SLOW_PATH bool announce(struct workspace *work, uint64_t key)
{
    for (const struct native_frame *frame = work->first_kept; frame < work->native + work->native_count; frame++) {
        const struct module *module = &modules[frame->module];
        if (module->key && !was_sent(module->key) &&
            !(modules_announce(module, work->text, sizeof work->text) && mark_sent(module->key)))
            return false;
        struct generated_code code = module->key ? (struct generated_code){0} : modules_find_generated(frame->address);
        if (code.object && !was_sent(code.key) &&
            !(modules_announce_generated(&code, work->text) && mark_sent(code.key)))
            return false;
    }
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        const struct runtime_walk *walk = &work->walks[runtime];
        for (size_t i = 0; i < walk->count; i++)
            if (!was_sent(walk->frames[i].key) && !announce_function(work, runtime, &walk->frames[i]))
                return false;
    }
    struct definition_event event = {.key = key};
    return channel_send(EVENT_STACK, work->is_cut ? STACK_CUT : 0, &event, sizeof event, work->frames,
                        work->frame_count * sizeof *work->frames) &&
           mark_sent(key);
}

/* Has each runtime that is `present` walk the thread, and says whether any found a frame. */
static bool walk_runtimes(struct workspace *work, unsigned present, size_t depth)
{
    bool has_frames = false;
    work->first_kept = work->native;
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        struct runtime_walk *walk = &work->walks[runtime];
        walk->count = 0;
        if (!(present & 1U << runtime))
            continue;
        *walk = (struct runtime_walk){depth, work->native, work->native + work->native_count,
                                      .frames = work->interpreted[runtime]};
        for (const struct native_frame *frame = walk->native_end; !walk->outermost && frame > walk->native;)
            walk->outermost = modules[(--frame)->module].role == MODULE_INTERPRETER + runtime ? frame : NULL;
        walk->is_called_by_interpreter =
            walk->outermost && modules[work->native[0].module].role == MODULE_INTERPRETER + runtime;
        runtimes[runtime]->walk(walk);
        work->is_cut |= walk->is_cut;
        has_frames |= walk->count > 0;
        work->first_kept = walk->left_out ? work->native + walk->left_out : work->first_kept;
    }
    return has_frames;
}

/* Never 0. */
static uint64_t hash_interpreted(const struct runtime_walk *walk)
{
    uint64_t hash = walk->is_cut;
    for (const struct interpreted_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++)
        hash = hash_add(hash, frame->key + frame->line + (frame->run << 20));
    return hash | 1;
}

/* The same native frames may run other interpreted code. Gives the index of the one runtime that is `present`, if that
 * can say what it runs without them; or RUNTIME_COUNT. */
static size_t lone_runtime(unsigned present)
{
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if (present == 1U << runtime && runtimes[runtime]->walks_alone)
            return runtime;
    return RUNTIME_COUNT;
}

/* `cached` is the first entry with these native frames. */
static SLOW_PATH uint64_t find_interpreted(struct workspace *work, const struct cached_walk *cached, size_t depth)
{
    size_t runtime = lone_runtime(modules_runtimes);
    if (runtime == RUNTIME_COUNT || !cached->interpreted_hash)
        return 0;
    struct runtime_walk walk = {depth, .frames = work->interpreted[runtime]};
    runtimes[runtime]->walk(&walk);
    runtimes[runtime]->end_walk(&walk);
    for (uint64_t hash = hash_interpreted(&walk); cached && cached->interpreted_hash != hash;)
        cached = walk_cache_find(&work->cache, cached->origin, cached->unloads, cached);
    return cached ? cached->stack_key : 0;
}

static SLOW_PATH uint64_t walk(struct workspace *work, size_t depth, uint64_t size, struct cached_walk *cached)
{
    unwind_prefetch(work->native, work->native_count);
    work->native_count = unwind_stack(work->native, MAX_NATIVE_FRAMES, cached, &work->is_cut);
    unsigned present = modules_runtimes; /* that walk may have met an interpreter for the first time */
    work->frame_count = 0;
    if (walk_runtimes(work, present, depth))
        interleave(work);
    else
        for (const struct native_frame *frame = work->first_kept; frame < work->native + work->native_count; frame++)
            add_native_frame(work, frame);

    const struct ring *ring = size < WHOLE_STACK_BYTES ? channel_ring() : NULL;
    uint32_t kept_frames = ring ? atomic_load_explicit(&ring->kept_frames, memory_order_relaxed) : 0;
    if (kept_frames)
        shorten(work, kept_frames);

    uint64_t key = work->is_cut;
    for (size_t i = 0; i < work->frame_count; i++)
        key = hash_add(key, work->frames[i].owner_key + work->frames[i].position);
    key |= 1;
    if (!was_sent(key) && !announce(work, key))
        key = 0;
    for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if ((present & 1U << runtime) && runtimes[runtime]->end_walk)
            runtimes[runtime]->end_walk(&work->walks[runtime]);
    size_t lone = lone_runtime(present);
    if (cached && (!present || (lone < RUNTIME_COUNT && work->walks[lone].count))) {
        cached->interpreted_hash = present ? hash_interpreted(&work->walks[lone]) : 0;
        cached->stack_key = key;
    }
    work->walk_count++;
    return key;
}

static bool is_worth_caching(const struct workspace *work, uint64_t size)
{
    return (work->walk_count >= UNCACHED_WALKS || !sample_bytes) && work->native_count <= CACHED_WALK_WORDS &&
           size < WHOLE_STACK_BYTES && (!modules_runtimes || lone_runtime(modules_runtimes) < RUNTIME_COUNT);
}

static uint64_t capture(size_t depth, uint64_t size)
{
    struct workspace *work = borrow_workspace();
    if (!work)
        return 0;
    uintptr_t origin = (uintptr_t)__builtin_frame_address(0);
    uint32_t unloads = is_worth_caching(work, size) ? unwind_unloads() : 0;
    const struct cached_walk *cached = unloads ? walk_cache_find(&work->cache, origin, unloads, NULL) : NULL;
    uint64_t key = !cached ? 0 : modules_runtimes ? find_interpreted(work, cached, depth) : cached->stack_key;
    if (!key)
        key = walk(work, depth, size, unloads ? walk_cache_start(&work->cache, origin, unloads) : NULL);
    /* Taking it anew would be a tenth of each call's cost. */
    thread.keeps_workspace = (sample_bytes == 0 || (size == thread.repeats.size && thread.repeats.are_quick)) &&
                             thread.workspace < KEPT_WORKSPACES;
    if (!thread.keeps_workspace)
        atomic_store_explicit(&work->is_taken, false, memory_order_release);
    return key;
}

uint64_t stack_capture(uint64_t size)
{
    return capture(FULL_DEPTH, size);
}

uint64_t stack_capture_shallow(void)
{
    return capture(SHALLOW_DEPTH, 0);
}
