#include "hooks/elf/lookup.h"

#include <dlfcn.h>

#include "hooks/elf/next.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
extern INTERNAL const ElfW(Ehdr) __ehdr_start;
extern INTERNAL const char _etext[];
/* NOLINTEND(bugprone-reserved-identifier) */

bool lookup_is_our_code(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)&__ehdr_start && (uintptr_t)address < (uintptr_t)_etext;
}

void *lookup_from_here(void *handle, const char *name)
{
    static _Atomic(void *(*)(void *, const char *)) look_up;
    if (!look_up)
        look_up = (void *(*)(void *, const char *))objects_find_libc_symbol("dlsym");
    void *volatile found = look_up ? look_up(handle, name) : NULL;
    return found;
}

bool lookup_take_error(void)
{
    int saved_errno = errno;
    char *(*take)(void) = (__typeof__(take))objects_find_libc_symbol("dlerror");
    bool had_error = take && take();
    errno = saved_errno;
    return had_error;
}

const struct link_map *lookup_object_after_us(const void *code)
{
    struct object ours, object;
    if (!object_at((uintptr_t)lookup_is_our_code, &ours) || !object_at((uintptr_t)code, &object))
        return NULL;
    for (const struct link_map *map = ours.map; map; map = map->l_prev)
        if (map == object.map)
            return NULL;
    return object.map;
}

/* A handle of a library that is loaded already, or NULL. */
static void *reopen(const char *path)
{
    void *(*open_library)(const char *, int) = (__typeof__(open_library))objects_find_libc_symbol("dlopen");
    return open_library ? open_library(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void lookup_fail(const char *name)
{
    static void *_Atomic c_library;
    if (!c_library)
        c_library = reopen("libc.so.6");
    if (c_library)
        lookup_from_here(c_library, name);
}

void *lookup_in_dependencies(const char *name, const void *caller)
{
    const struct link_map *map = lookup_object_after_us(caller);
    void *handle = map ? reopen(map->l_name) : NULL;
    if (!handle)
        return NULL;
    void *found = lookup_from_here(handle, name);
    next_dlclose(handle);
    return lookup_object_after_us(found) ? found : NULL;
}

/* The runtimes give each release's symbols a version, so a caller is bound to the one that it was linked with. */
static bool is_runtime(const void *code)
{
    const struct link_map *map = lookup_object_after_us(code);
    return map &&
           (starts_with(base_name(map->l_name), "libcudart") || starts_with(base_name(map->l_name), "libamdhip"));
}

void *lookup_hidden_definition(const char *name, const void *caller)
{
    int saved_errno = errno;
    next_resolve();
    void *global = lookup_from_here(RTLD_NEXT, name);
    void *local = !global || is_runtime(global) ? lookup_in_dependencies(name, caller) : NULL;
    lookup_take_error();
    errno = saved_errno;
    /* After a tail call, the return address is not in the library that was linked to the name. */
    return local ? local : global ? global : (void *)objects_find_symbol_after_us(name);
}
