#include "symbols/library_call.h"

#include <ctype.h>

#include "base/intern.h"
#include "memtrace/r_calls.h"
#include "symbols/frame_rank.h"
#include "symbols/written_calls.h"

enum { MOST_WRAPPERS = 4 }; /* decorators and dispatchers between the user's line and the function that it names */

/* "numpy" for anything in that package, and "json" or "pickle" for Python's own modules. */
static const char *package_of(const char *path)
{
    const char *below = path ? python_module_path(path) : NULL;
    if (!below)
        return NULL;
    below += *below == '_';
    return intern_span(below, strcspn(below, "/."));
}

static bool is_on_package(const struct written_call *call, const char *package)
{
    const char *alias = strcmp(package, "numpy") == 0 ? "np" : strcmp(package, "pandas") == 0 ? "pd" : package;
    return call->root && (strcmp(call->root, alias) == 0 || strcmp(call->root, package) == 0);
}

/* "random.rand" for np.random.rand, and "astype" for table.astype. */
static const char *name_in_package(const struct written_call *call, const char *package)
{
    return is_on_package(call, package) ? call->below_root : call->name;
}

static bool is_function(const struct frame *frame, const char *name)
{
    return frame->function && strcmp(frame->function, name) == 0;
}

static bool is_special_method(const struct frame *frame)
{
    return frame_is_python(frame) && frame->function && starts_with(frame->function, "__");
}

/* Functions in C go by names such as array_astype, THPVariable_cat, _pickle_dumps or __pyx_pw_5numpy_9rand. */
static bool is_named_after(const struct frame *frame, const char *name)
{
    if (!frame->function || !ends_with(frame->function, name))
        return false;
    size_t before = strlen(frame->function) - strlen(name);
    return !before || (!frame_is_python(frame) && strchr("_0123456789", frame->function[before - 1]));
}

static const char *name_in_symbol(const struct frame *frame)
{
    static const char *const prefixes[] = {"array_", "torch::autograd::THPVariable_"};
    for (size_t i = 0; frame->function && i < LENGTH_OF(prefixes); i++)
        if (starts_with(frame->function, prefixes[i]) && !strchr(frame->function, '.'))
            return frame->function + strlen(prefixes[i]);
    return NULL;
}

static bool is_wrapper(const struct frame *frame)
{
    static const char *const prefixes[] = {"wrap", "_wrap", "inner", "decorat", "new_method", "method", "<"};
    bool is_known = !frame_is_python(frame) || !frame->function || frame->rank == FRAME_RANK_RUNTIME;
    for (size_t i = 0; !is_known && i < LENGTH_OF(prefixes); i++)
        is_known = *frame->function == *prefixes[i] && starts_with(frame->function, prefixes[i]);
    return is_known;
}

/* A call on the line that one of the first frames below it is named after. Where the line has several, a function in
 * between may be one of them under another name, which went on to call the other. */
static const char *confirmed_call(const struct stack *stack, const struct frame *callee, size_t wrappers,
                                  const struct written_calls *calls, const char *package)
{
    for (const struct frame *frame = callee + 1; frame-- > stack->frames && (size_t)(callee - frame) <= wrappers;) {
        for (size_t i = 0; i < calls->count; i++)
            if (is_named_after(frame, calls->items[i].name))
                return name_in_package(&calls->items[i], package);
        if (!is_wrapper(frame) && (calls->count > 1 || calls->has_operator))
            break;
    }
    return NULL;
}

/* With no name to confirm it, a call counts only if nothing else on the line can have led here. */
static const char *evident_call(const struct frame *callee, const struct written_calls *calls, const char *package)
{
    bool is_constructor = is_function(callee, "__init__") || is_function(callee, "__new__");
    const struct written_call *found = NULL;
    size_t count = 0;
    for (const struct written_call *call = calls->items; call < calls->items + calls->count; call++) {
        bool is_harmless = call->root ? strcmp(call->name, "append") == 0 && !is_on_package(call, package)
                                      : strcmp(call->name, "len") == 0 || strcmp(call->name, "range") == 0;
        if (is_constructor ? isupper((unsigned char)*call->name) : !is_harmless) {
            found = call;
            count++;
        }
    }
    bool is_evident = count == 1 && (is_constructor || (!calls->has_operator && is_on_package(found, package)));
    return is_evident ? name_in_package(found, package) : NULL;
}

/* Without the source: the first name that a user could have written. */
static const char *call_in_frames(const struct stack *stack, const struct frame *callee, size_t wrappers)
{
    for (const struct frame *frame = callee + 1; frame-- > stack->frames && (size_t)(callee - frame) <= wrappers;) {
        if (!frame_is_python(frame) && name_in_symbol(frame))
            return name_in_symbol(frame);
        if (is_function(frame, "_wrapped_call_impl") || is_function(frame, "_call_impl"))
            return "nn.Module"; /* how every torch.nn.Module is called */
        if (!is_wrapper(frame)) /* what a private function goes on to call is not what the user called */
            return *frame->function == '_' ? NULL : frame->function;
    }
    return NULL;
}

/* How many frames below `callee` may still be the function that the user named. What an operator or a constructor goes
 * on to call is the library's own business, and so is what a function in C calls, apart from dispatchers. */
static size_t count_wrappers(const struct stack *stack, const struct frame *callee)
{
    size_t count = 0;
    for (const struct frame *frame = callee; frame > stack->frames && count < MOST_WRAPPERS; frame--, count++) {
        bool is_dispatcher = !frame->function || strcasestr(frame->function, "dispatch") ||
                             strstr(frame->function, "CyFunction") || strstr(frame->function, "NotImplemented") ||
                             strstr(frame->function, "implement_array_function");
        if (frame_is_python(frame) ? is_special_method(frame) && frame->rank != FRAME_RANK_RUNTIME : !is_dispatcher)
            break;
    }
    return count;
}

/* ctypes and cffi only pass a call on. */
static const char *foreign_call(const struct stack *stack, const struct frame *callee)
{
    const struct frame *frame = callee;
    while (frame > stack->frames && frame->module &&
           (frame->module == callee->module || starts_with(base_name(frame->module), "libffi")))
        frame--;
    return frame->module != callee->module && frame->rank != FRAME_RANK_RUNTIME ? frame->function : NULL;
}

static const char *call_from_python(const struct stack *stack, const struct frame *callee)
{
    bool is_import = false;
    for (; callee > stack->frames && frame_is_python(callee) && callee->rank == FRAME_RANK_RUNTIME; callee--)
        is_import |= callee->file && strstr(callee->file, "importlib");
    /* Cython's modules all call through the code of the one that was loaded first. */
    while (callee > stack->frames && !frame_is_python(callee) && callee->function &&
           strstr(callee->function, "CyFunction"))
        callee--;
    const char *package = package_of(frame_is_python(callee) ? callee->file : callee->module);
    if (is_import || (frame_is_python(callee) && is_function(callee, "<module>")))
        return package ? intern_format("import %s", package) : "import";
    if (!package)
        return callee->rank == FRAME_RANK_RUNTIME ? NULL : callee->function;
    if (!frame_is_python(callee) && (strcmp(package, "ctypes") == 0 || starts_with(package, "cffi")))
        return foreign_call(stack, callee);

    struct written_calls calls = written_calls_in(source_text(&stack->lead->source));
    size_t wrappers = count_wrappers(stack, callee);
    const char *name = confirmed_call(stack, callee, wrappers, &calls, package);
    name = name ? name : evident_call(callee, &calls, package);
    name = name ? name : call_in_frames(stack, callee, wrappers);
    return name ? intern_format("%s.%s", package, name) : package;
}

/* R evaluates its own calls, such as those to its compiler, as if they were written at the top level. */
static const char *call_from_r(const struct stack *stack, const struct frame *callee)
{
    for (; callee->function && strcmp(callee->function, R_TOP_LEVEL) == 0; callee--)
        if (callee == stack->frames)
            return NULL;
    const char *package = frame_r_package(callee);
    if (callee->language == FRAME_NATIVE)
        return callee->module && strcmp(base_name(callee->module), "libR.so") == 0 ? "a copy" : callee->function;
    return package && strcmp(package, "base") != 0 ? intern_format("%s::%s", package, callee->function)
                                                   : callee->function;
}

/* Between the two there may be wrappers that Julia has generated. */
static const char *call_from_julia(const struct stack *stack, const struct frame *callee)
{
    for (const struct frame *frame = callee + 1; frame-- > stack->frames;)
        if (frame->language == FRAME_JULIA)
            return frame->function;
    return NULL;
}

const char *library_call(const struct stack *stack)
{
    if (!stack || stack->lead == stack->frames)
        return NULL;
    const struct frame *callee = stack->lead - 1;
    for (; is_comprehension_in(callee, callee + 1); callee--)
        if (callee == stack->frames)
            return NULL;
    if (frame_is_python(stack->lead))
        return call_from_python(stack, callee);
    if (stack->lead->language == FRAME_R)
        return call_from_r(stack, callee);
    if (stack->lead->language == FRAME_JULIA)
        return call_from_julia(stack, callee);
    if (callee->function)
        return callee->function;
    return callee->module && callee->module != stack->lead->module ? base_name(callee->module) : NULL;
}

const void *library_callee(const struct stack *stack)
{
    if (!stack || stack->lead == stack->frames)
        return NULL;
    const struct frame *callee = stack->lead - 1;
    while (callee > stack->frames && frame_is_python(callee) && is_wrapper(callee))
        callee--;
    bool is_import = stack->lead[-1].file && strstr(stack->lead[-1].file, "importlib");
    return is_import ? NULL : callee->function ? callee->function : callee->module;
}

bool is_of_pool_results(const struct stack *stack)
{
    static const char *const receivers[][2] = {{"/multiprocessing/pool.py", "_handle_results"},
                                               {"/futures/process.py", "wait_result_broken_or_wakeup"},
                                               {"/futures/process.py", "_queue_management_worker"}};
    for (size_t i = 0; stack && i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        for (size_t n = 0; frame_is_python(frame) && frame->file && frame->function && n < LENGTH_OF(receivers); n++)
            if (ends_with(frame->file, receivers[n][0]) && strcmp(frame->function, receivers[n][1]) == 0)
                return true;
    }
    return false;
}
