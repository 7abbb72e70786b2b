#include "symbols/julia_frames.h"

#include "base/intern.h"

#define STANDARD_LIBRARY "/share/julia/stdlib/"

/* That of julia -e, and of the prompt. */
static bool is_typed_in(const char *path)
{
    return strcmp(base_name(path), "none") == 0 || starts_with(base_name(path), "REPL[");
}

/* An inlined function's name ends with a semicolon. The body of f(; keyword) is #f#12, and a closure in it #f##3. */
static const char *written_name(const char *name)
{
    size_t length = *name == '#' ? strcspn(name + 1, "#;") : 0;
    bool is_generated =
        length && name[1 + length] == '#' && name[2 + length] != '#' && strspn(name + 1, "0123456789") < length;
    return is_generated   ? intern_span(name + 1, length)
           : *name == '#' ? intern_text("(anonymous)")
                          : intern_span(name, strcspn(name, ";"));
}

void julia_frame_recognise(struct frame *frame)
{
    bool is_generated = frame->module && strcmp(frame->module, GENERATED_MODULE_PATH) == 0;
    if (!frame->file || !frame->function || !(ends_with(frame->file, ".jl") || is_generated))
        return;
    frame->language = FRAME_JULIA;
    frame->function = written_name(frame->function);
    frame->module = NULL;
    frame->offset = 0;
}

/* The name of the folder that lies so many below this part of the path, or NULL. */
static const char *folder_below(const char *path, const char *part, size_t depth)
{
    const char *at = strstr(path, part);
    at = at ? at + strlen(part) : NULL;
    for (; at && depth; depth--)
        at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL;
    return at && strchr(at, '/') ? intern_span(at, strcspn(at, "/")) : NULL;
}

/* A depot may be anywhere, but keeps each package in packages/NAME/ and five letters. */
static const char *installed_package(const char *path)
{
    enum { SLUG_LETTERS = 5 };
    const char *slug = folder_below(path, "/packages/", 1);
    return slug && strlen(slug) == SLUG_LETTERS ? folder_below(path, "/packages/", 0) : NULL;
}

/* Julia gives every file that it includes an absolute path, apart from Base's. */
const char *julia_library_file(const char *path)
{
    const char *package = folder_below(path, STANDARD_LIBRARY, 1);
    package = package ? package : installed_package(path);
    package = package ? package : (*path != '/' || strstr(path, "/share/julia/")) && !is_typed_in(path) ? "Base" : NULL;
    return package ? intern_format("%s/%s", package, base_name(path)) : NULL;
}

enum frame_rank julia_frame_rank(const struct frame *frame)
{
    if (!frame->file)
        return FRAME_RANK_RUNTIME;
    if (!julia_library_file(frame->file))
        return is_typed_in(frame->file) ? FRAME_RANK_OWN_INLINE : FRAME_RANK_OWN_PYTHON;
    return installed_package(frame->file) ? FRAME_RANK_PYTHON_PACKAGE : FRAME_RANK_PYTHON_STDLIB;
}
