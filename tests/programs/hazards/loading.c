/* Libraries that come and go. The arguments after the case's name are builds of plugin.c. */
#include <dlfcn.h>

#include "fixture.h"

typedef void *plugin_function(void *to_free, size_t mebibytes);

static void *handle;

static plugin_function *load(const char *name, int flags)
{
    CHECK(handle = dlopen(name, RTLD_NOW | flags));
    return (plugin_function *)dlsym(handle, "plugin_run");
}

SITE void address_reuse(void)
{
    plugin_function *first = load(arguments[2], 0);
    first(NULL, 16);
    CHECK(dlclose(handle) == 0);
    plugin_function *second = load(arguments[3], 0);
    second(NULL, 24);
    if (second != first)
        fputs("the address was not reused\n", stderr);
    CHECK(dlclose(handle) == 0);
}

static void by_name(void)
{
    load(arguments[2], 0)(NULL, 32);
}

/* The library calls the C library's malloc and free directly, on blocks that the program owns too. */
static void deep_binding(void)
{
    plugin_function *run = load(arguments[2], RTLD_DEEPBIND);
    free(run(fill(malloc(4 * MiB), 4 * MiB), 4));
    run(fill(malloc(100), 100), 16);
    hold(32);
}

static void nothing(void)
{
}

CASES(CASE(address_reuse), CASE(by_name), CASE(deep_binding), CASE(nothing))
