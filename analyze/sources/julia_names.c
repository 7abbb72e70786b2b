#include "sources/julia_names.h"

#include "base/intern.h"

#define STANDARD_LIBRARY "/share/julia/stdlib/"

bool julia_is_typed_in(const char *path)
{
    return strcmp(base_name(path), "none") == 0 || starts_with(base_name(path), "REPL[");
}

/* An inlined function's name ends with a semicolon. The body of f(; keyword) is #f#12, and a closure in it #f##3. */
const char *julia_function_name(const char *name)
{
    size_t length = *name == '#' ? strcspn(name + 1, "#;") : 0;
    bool is_generated =
        length && name[1 + length] == '#' && name[2 + length] != '#' && strspn(name + 1, "0123456789") < length;
    return is_generated   ? intern_span(name + 1, length)
           : *name == '#' ? intern_text("(anonymous)")
                          : intern_span(name, strcspn(name, ";"));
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
const char *julia_package_of(const char *path)
{
    enum { SLUG_LETTERS = 5 };
    const char *slug = folder_below(path, "/packages/", 1);
    return slug && strlen(slug) == SLUG_LETTERS ? folder_below(path, "/packages/", 0) : NULL;
}

/* Julia gives every file that it includes an absolute path, apart from Base's. */
const char *julia_library_file(const char *path)
{
    const char *package = folder_below(path, STANDARD_LIBRARY, 1);
    package = package ? package : julia_package_of(path);
    package = package                                                                       ? package
              : (*path != '/' || strstr(path, "/share/julia/")) && !julia_is_typed_in(path) ? "Base"
                                                                                            : NULL;
    return package ? intern_format("%s/%s", package, base_name(path)) : NULL;
}
