/* The provider for R. It reads the chain of contexts, as R's own profiler does from a signal handler.
 *
 * Each function's context is a frame, as in traceback(). R evaluates an argument only when it is needed, so a call that
 * the user wrote can be made from deep inside a package, as in tryCatch(read.csv(path)). Such a call gets one more
 * frame, an indirect one, for the code that it stands in.
 */
#include <limits.h>
#include <pthread.h>

#include "hooks/runtimes/r_hashes.h"
#include "hooks/runtimes/runtime.h"
#include "hooks/transport/channel.h"
#include "memtrace/r_calls.h"

#define SCRIPT_OPTION "--file="

enum { MOST_HOPS = 256 }; /* contexts from a call to the function that it stands in */

static struct {
    struct r_session session;
    enum r_readiness readiness;
    bool is_loaded;
    pthread_t thread; /* the only one that may run R */
    const char *script;
    struct code_range deep_copy, shallow_copy;
} r = {.script = ""};

/* Which call each frame was making: in this walk from the innermost on, and in the last from the outermost. */
static struct {
    uint64_t now[MAX_STACK_FRAMES], before[MAX_STACK_FRAMES];
    struct stack_frame frames[MAX_STACK_FRAMES];
    size_t before_count;
} calls SET_ASIDE;

/* A frame's `address` says where its function is from: a srcref's file, a package's name with this bit set, or 0 for
 * the user's code with no known file. */
#define OF_PACKAGE ((uintptr_t)1 << 63)

static void start(char *const arguments[])
{
    for (; *arguments && !is_same_name(*arguments, "--args"); arguments++)
        if (starts_with(*arguments, SCRIPT_OPTION))
            r.script = *arguments + strlen(SCRIPT_OPTION);
        else if (is_same_name(*arguments, "-f") && arguments[1])
            r.script = arguments[1];
}

/* As in R --vanilla < job.R. */
static const char *script_on_stdin(void)
{
    static SET_ASIDE char path[PATH_MAX];
    return readlink("/proc/self/fd/0", path, sizeof path - 1) > 0 && (ends_with(path, ".R") || ends_with(path, ".r"))
               ? path
               : "";
}

/* R's first large blocks are its own stacks, so this comes early, and on R's thread. */
static bool recognise(const struct object *object)
{
    if (r.is_loaded || !r_session_find(&r.session, object))
        return false;
    r.deep_copy = code_range_of(object, "Rf_duplicate");
    r.shallow_copy = code_range_of(object, "Rf_shallow_duplicate");
    r.script = *r.script ? r.script : script_on_stdin();
    r.thread = pthread_self();
    r.readiness = R_STARTING;
    return r.is_loaded = true;
}

static void forget(void)
{
    r.is_loaded = false;
}

struct file_name {
    const char *parts[3];
};

static struct file_name file_of(uintptr_t origin)
{
    if (origin & OF_PACKAGE)
        return (struct file_name){{R_FILE_OF_PACKAGE, (const char *)(origin & ~OF_PACKAGE), ""}};
    if (!origin)
        return (struct file_name){{R_FILE_OF_SCRIPT, r.script, ""}};
    const char *name = r_text(r_variable((r_value)origin, "filename")),
               *folder = strchr("/<~", *name) ? "" : r_text(r_variable((r_value)origin, "wd"));
    return (struct file_name){{folder, *folder ? "/" : "", name}};
}

static size_t spell(const struct interpreted_frame *frame, char *buffer, size_t size)
{
    enum { LONGEST_NAME = 256 };
    buffer[0] = '\0';
    append_text(buffer, LONGEST_NAME, (const char *)frame->function);
    char *file = buffer + strlen(buffer) + 1;
    struct file_name name = file_of(frame->address);
    *file = '\0';
    for (size_t i = 0; i < LENGTH_OF(name.parts); i++)
        append_text(file, size - LONGEST_NAME, name.parts[i]);
    return (size_t)(file - buffer) + strlen(file) + 1;
}

/* eval() has a context too, whose function is no closure. */
static const struct r_context *function_from(const struct r_context *context)
{
    while (context && !((context->flags & R_CONTEXT_OF_FUNCTION) && r_is(context->function, R_CLOSURE)))
        context = context->next;
    return context;
}

/* lapply() calls every function FUN, so the name that the user gave it comes first. */
static const char *name_of(const struct r_context *context, bool is_own)
{
    if (!context)
        return R_TOP_LEVEL;
    r_value callee = r_callee_of(context->call), name = is_own && context->function->environment == *r.session.global
                                                            ? r_global_name(&r.session, context->function, callee)
                                                            : NULL;
    return name || callee ? r_text(name ? name : callee) : R_ANONYMOUS;
}

static r_value definition_of(const struct r_context *context)
{
    r_value srcref = context ? r_find(context->function->attributes, "srcref") : NULL;
    return r_srcref_file(srcref) ? srcref : NULL;
}

static bool lies_within(r_value statement, r_value definition)
{
    return statement && definition && statement != definition &&
           r_srcref_file(statement) == r_srcref_file(definition) &&
           r_srcref_line(statement, R_FIRST_LINE) >= r_srcref_line(definition, R_FIRST_LINE) &&
           r_srcref_line(statement, R_LAST_LINE) <= r_srcref_line(definition, R_LAST_LINE);
}

/* One frame: a function, or without one the top level, and the call that it is making. */
struct step {
    const struct r_context *function, *callee;
    r_value statement; /* NULL unless it is this frame's */
    bool wrote_call, is_indirect;
    uintptr_t run;
};

static uint64_t position_of(struct step step)
{
    if (step.statement)
        return r_srcref_line(step.statement, R_FIRST_LINE);
    return r_position_of(step.wrote_call ? r_hash_of_call(step.callee->call, step.is_indirect) : 0,
                         r_hash_of_scope(step.function ? step.function->function : r_statement(&r.session))) |
           step.is_indirect * R_POSITION_IS_INDIRECT;
}

static void add_frame(struct runtime_walk *walk, struct step step)
{
    const char *package = step.function ? r_package_of(&r.session, step.function->function->environment) : NULL;
    r_value file = r_srcref_file(step.statement ? step.statement : definition_of(step.function));
    struct interpreted_frame frame = {.address = package ? (uintptr_t)package | OF_PACKAGE : (uintptr_t)file,
                                      .function = (uintptr_t)name_of(step.function, !package),
                                      .line = package ? 0 : position_of(step),
                                      .run = step.run};
    struct file_name name = file_of(frame.address);
    frame.key = hash_text(FRAME_R, (const char *)frame.function);
    for (size_t i = 0; i < LENGTH_OF(name.parts); i++)
        frame.key = hash_text(frame.key, name.parts[i]);
    frame.key |= 1;
    calls.now[walk->count] =
        step.callee ? hash_pair(hash_pair((uintptr_t)step.callee->call, frame.key), (uintptr_t)step.callee->environment)
                    : 0;
    walk->frames[walk->count++] = frame;
}

/* The function that has this environment, or NULL where the code was evaluated in another, such as the global one. */
static const struct r_context *owner_of(r_value environment, const struct r_context *context)
{
    for (size_t hops = 0; environment != *r.session.global && context && hops < MOST_HOPS; hops++) {
        if (context->environment == environment)
            return context;
        context = function_from(context->next);
    }
    return NULL;
}

/* Adds the frames between a context, or the allocator, and the next function outwards. */
static void add_callers(struct runtime_walk *walk, const struct r_context *callee, const struct r_context *caller,
                        uintptr_t run)
{
    r_value statement = r_srcref_of(&r.session, callee);
    bool is_callers = caller ? lies_within(statement, definition_of(caller)) : statement != NULL;
    r_value written_in = callee ? callee->caller_environment : NULL;
    bool is_direct = !callee || written_in == (caller ? caller->environment : *r.session.global);
    if (!is_direct && !r_package_of(&r.session, written_in)) {
        const struct r_context *owner = owner_of(written_in, caller);
        bool is_owners = !is_callers && (!owner || lies_within(statement, definition_of(owner)));
        add_frame(walk, (struct step){owner, callee, is_owners ? statement : NULL, .wrote_call = true,
                                      .is_indirect = true, .run = run});
    } else if (!callee && statement && !is_callers && !definition_of(caller)) { /* a line that source() evaluates */
        add_frame(walk, (struct step){.statement = statement, .run = run});
    }
    if (caller || statement || (*r.script && r_statement(&r.session)))
        add_frame(walk, (struct step){caller, callee, is_callers ? statement : NULL, .wrote_call = callee && is_direct,
                                      .run = run});
}

/* From R 4.4 on, a call from bytecode to bytecode has its context on R's own stack, and no native frame. */
static uintptr_t run_of(const struct runtime_walk *walk, const struct r_context *context)
{
    for (size_t hops = 0; context && hops < MOST_HOPS; hops++, context = context->next)
        if ((uintptr_t)context > (uintptr_t)&hops && (uintptr_t)context < walk->outermost->frame_end)
            return (uintptr_t)context;
    return UINTPTR_MAX;
}

static void walk_thread(struct runtime_walk *walk)
{
    if (!r.is_loaded || !walk->outermost || !pthread_equal(pthread_self(), r.thread))
        return;
    if (r.readiness == R_STARTING && (r.readiness = r_session_check(&r.session)) == R_UNKNOWN_LAYOUT)
        runtime_send_note(NOTE_R_UNSUPPORTED);
    if (r.readiness != R_READY)
        return;
    const struct r_context *callee = NULL, *caller = function_from(*r.session.innermost);
    for (; walk->count + 2 <= MAX_STACK_FRAMES; callee = caller, caller = function_from(caller->next)) {
        add_callers(walk, callee, caller, run_of(walk, caller));
        if (!caller)
            return;
    }
    walk->is_cut = true;
}

/* Nobody can read R from outside as safely as it is read here, so each walk also says what R is running. */
static void end_walk(const struct runtime_walk *walk)
{
    if (!walk->count || walk->is_cut)
        return;
    size_t unchanged = 0;
    while (unchanged < min_u64(walk->count, calls.before_count) && calls.before[unchanged] &&
           calls.before[unchanged] == calls.now[walk->count - 1 - unchanged])
        unchanged++;
    for (size_t i = 0; i < walk->count; i++) {
        calls.before[i] = calls.now[walk->count - 1 - i];
        calls.frames[i] = (struct stack_frame){walk->frames[i].key, walk->frames[i].line};
    }
    calls.before_count = walk->count;
    struct running_event event = {0, now_ns(), (uint64_t)syscall(SYS_gettid), unchanged};
    channel_send(EVENT_RUNNING, 0, &event, sizeof event, calls.frames, walk->count * sizeof *calls.frames);
}

/* These show that a vector was copied because it was about to be changed. */
static bool keeps(uintptr_t address, bool is_innermost)
{
    (void)is_innermost;
    return code_range_has(r.deep_copy, address) || code_range_has(r.shallow_copy, address);
}

const struct runtime r_runtime = {
    .language = FRAME_R,
    .start = start,
    .recognise = recognise,
    .forget = forget,
    .walk = walk_thread,
    .end_walk = end_walk,
    .evaluates = runtime_evaluates_by_address,
    .keeps = keeps,
    .spell = spell,
};
