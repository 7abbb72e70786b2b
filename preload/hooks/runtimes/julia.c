/* The provider for Julia.
 *
 * Julia compiles the user's functions, so their frames are native ones, which the report names from their debug
 * information. Only a file's top level is interpreted, and the runtime keeps its line in two variables.
 */
#include <pthread.h>
#include <stdlib.h>

#include "hooks/runtimes/julia_code.h"
#include "hooks/transport/channel.h"

#define LISTENER "ENABLE_GDBLISTENER" /* has Julia put what it compiles on the list for debuggers */
#define TOP_LEVEL "top-level scope"

enum { FIRST_MINOR = 10, LAST_MINOR = 12 }; /* whose counters are known */
enum { LONGEST_PATH = 1024 };

/* The start of Base.GC_Num, and room for the rest. */
struct collector_counters {
    int64_t sizes_and_times[11];
    int32_t collections, full_sweeps;
    int64_t later[64];
};

static struct {
    bool is_loaded;
    pthread_t main_thread;
    struct code_range evaluate, compile;
    const char *const volatile *file;
    const volatile int *line;
    int64_t (*live_bytes)(void); /* these two only read variables */
    struct collector_counters (*counters)(void);
    _Atomic int64_t seen_live_bytes;
    _Atomic int32_t seen_collections, seen_full_sweeps;
    atomic_bool has_just_swept;
} julia;

static void start(char *const arguments[])
{
    (void)arguments;
    if (!objects_find_symbol_after_us("jl_load_repl") || getenv(LISTENER))
        return;
    static char entry[] = LISTENER "=1";
    putenv(entry);
}

/* The runtime's own name for a function has an i in front. */
static bool recognise(const struct object *object)
{
    int (*version)(void) = (int (*)(void))object_symbol(object, "ijl_ver_minor", NULL);
    if (!version || julia.is_loaded)
        return false;
    julia.evaluate = code_range_of(object, "ijl_toplevel_eval_in");
    julia.compile = code_range_of(object, "jl_compile_method_internal");
    julia.file = (const char *const *)object_symbol(object, "jl_filename", NULL);
    julia.line = (const int *)object_symbol(object, "jl_lineno", NULL);
    if (version() >= FIRST_MINOR && version() <= LAST_MINOR) {
        julia.live_bytes = (int64_t(*)(void))object_symbol(object, "ijl_gc_live_bytes", NULL);
        julia.counters = (struct collector_counters(*)(void))object_symbol(object, "ijl_gc_num", NULL);
    }
    julia.main_thread = pthread_self();
    return julia.is_loaded = true;
}

static void forget(void)
{
    julia.is_loaded = false;
}

/* The figure changes only as a collection ends. A full sweep makes all objects young, and the next collection frees
 * those that are garbage. */
static void send_heap_if_collected(void)
{
    int64_t live_bytes = julia.live_bytes && julia.counters ? julia.live_bytes() : 0;
    if (live_bytes <= 0 || atomic_exchange(&julia.seen_live_bytes, live_bytes) == live_bytes)
        return;
    struct collector_counters now = julia.counters();
    int32_t collections = now.collections - atomic_exchange(&julia.seen_collections, now.collections),
            sweeps = now.full_sweeps - atomic_exchange(&julia.seen_full_sweeps, now.full_sweeps);
    bool follows_sweep = atomic_exchange(&julia.has_just_swept, sweeps > 0);
    struct process_event event = {.time_ns = now_ns(), .value = (uint64_t)live_bytes};
    if (collections <= 2 && (follows_sweep || (sweeps && collections == 2)))
        channel_send(EVENT_HEAP, 0, &event, sizeof event, NULL, 0);
}

/* The variable is meant for the message after a crash, and nothing promises that its text is still there. */
static bool is_path(const char *text)
{
    size_t on_page = SMALLEST_PAGE_BYTES - (uintptr_t)text % SMALLEST_PAGE_BYTES;
    if (!is_readable((uintptr_t)text))
        return false;
    size_t room = on_page < LONGEST_PATH && !is_readable((uintptr_t)text + on_page) ? on_page : LONGEST_PATH;
    return *text && strnlen(text, room) < room;
}

static void walk_thread(struct runtime_walk *walk)
{
    if (!julia.is_loaded || !walk->outermost)
        return;
    send_heap_if_collected();
    /* The compiler's recursion makes stacks without number. */
    for (const struct native_frame *frame = walk->native; frame <= walk->outermost; frame++)
        walk->left_out =
            code_range_has(julia.compile, frame->address) ? (size_t)(frame - walk->native) : walk->left_out;
    const struct native_frame *frame = walk->native + walk->left_out;
    while (frame < walk->outermost && !code_range_has(julia.evaluate, frame->address))
        frame++;
    if (frame == walk->outermost || !julia.file || !julia.line || !pthread_equal(pthread_self(), julia.main_thread))
        return;
    const char *file = *julia.file;
    int line = *julia.line;
    if (line > 0 && is_path(file))
        walk->frames[walk->count++] = (struct interpreted_frame){.address = (uintptr_t)file,
                                                                 .key = hash_text(FRAME_JULIA, file) | 1,
                                                                 .line = (uint64_t)line,
                                                                 .run = frame->frame_end};
}

/* It shows that the collector has the block. */
static bool keeps(uintptr_t address, bool is_innermost)
{
    (void)address;
    return is_innermost;
}

static size_t spell(const struct interpreted_frame *frame, char *buffer, size_t size)
{
    char *file = mempcpy(buffer, TOP_LEVEL, sizeof TOP_LEVEL);
    *file = '\0';
    append_text(file, size - sizeof TOP_LEVEL, (const char *)frame->address);
    return sizeof TOP_LEVEL + strlen(file) + 1;
}

static struct generated_code locate(uintptr_t address)
{
    return julia.is_loaded ? julia_code_at(address) : (struct generated_code){0};
}

const struct runtime julia_runtime = {
    .language = FRAME_JULIA,
    .start = start,
    .recognise = recognise,
    .forget = forget,
    .walk = walk_thread,
    .evaluates = runtime_evaluates_by_address,
    .keeps = keeps,
    .spell = spell,
    .locate = locate,
};
