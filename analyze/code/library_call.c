#include "library_call.h"

#include <ctype.h>

#include "keep.h"
#include "standing.h"

/* "numpy" for anything in that package, and "json" or "pickle" for Python's own modules. */
static const char *package_of(const char *path)
{
    const char *below = path ? python_module_path(path) : NULL;
    if (!below)
        return NULL;
    below += *below == '_';
    return keep_span(below, strcspn(below, "/."));
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool is_in_symbols(const struct stack *stack, const char *name)
{
    for (const struct frame *frame = stack->frames; frame < stack->lead; frame++)
        if (frame->function && strlen(name) > 2 && strcasestr(frame->function, name))
            return true;
    return false;
}

/* A function written in C leaves no Python frame, so its name is taken from the line: the call that a symbol on the
 * stack confirms, or else one on the package's usual name, if the line makes no other. */
static const char *call_in_source(const struct stack *stack, const char *package)
{
    const char *text = source_text(&stack->lead->source), *only = NULL;
    const char *alias = strcmp(package, "numpy") == 0 ? "np" : strcmp(package, "pandas") == 0 ? "pd" : package;
    size_t calls = 0;
    for (const char *end = text; end && (end = strchr(end, '(')); end++) {
        const char *start = end;
        while (start > text && is_name_character(start[-1]))
            start--;
        if (start == end || start == text || start[-1] != '.')
            continue;
        const char *name = keep_span(start, (size_t)(end - start)),
                   *owner = keep_span(text, (size_t)(start - 1 - text));
        if (is_in_symbols(stack, name))
            return name;
        only = ends_with(owner, alias) || ends_with(owner, package) ? name : NULL;
        calls++;
    }
    return calls == 1 ? only : NULL;
}

static const char *call_in_symbols(const struct frame *callee, const struct frame *innermost)
{
    static const char *const prefixes[] = {"array_", "torch::autograd::THPVariable_"};
    for (const struct frame *frame = callee + 1; frame-- > innermost && !frame->is_python;)
        for (size_t i = 0; frame->function && i < LENGTH_OF(prefixes); i++)
            if (starts_with(frame->function, prefixes[i]))
                return frame->function + strlen(prefixes[i]);
    return NULL;
}

static const char *call_from_python(const struct stack *stack, const struct frame *callee)
{
    bool is_import = false;
    for (; callee > stack->frames && callee->is_python && callee->standing == STANDING_RUNTIME; callee--)
        is_import |= callee->file && strstr(callee->file, "importlib");
    const char *package = package_of(callee->is_python ? callee->file : callee->module);
    if (is_import || (callee->is_python && callee->function && strcmp(callee->function, "<module>") == 0))
        return package ? keep_format("import %s", package) : "import";
    if (!package)
        return callee->standing == STANDING_RUNTIME ? NULL : callee->function;
    const char *name = callee->is_python ? callee->function : call_in_source(stack, package);
    name = name || callee->is_python ? name : call_in_symbols(callee, stack->frames);
    if (name && ends_with(name, "._wrapped_call_impl")) /* how every torch.nn.Module is called */
        name = "nn.Module";
    return name ? keep_format("%s.%s", package, name) : package;
}

const char *library_call(const struct stack *stack)
{
    if (!stack || stack->lead == stack->frames)
        return NULL;
    const struct frame *callee = stack->lead - 1;
    if (stack->lead->is_python)
        return call_from_python(stack, callee);
    if (callee->function)
        return callee->function;
    return callee->module && callee->module != stack->lead->module ? base_name(callee->module) : NULL;
}
