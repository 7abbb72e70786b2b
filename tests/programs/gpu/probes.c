/* Looks for GPU functions and for ordinary ones in every way, and prints what it finds. Built with -DPLUGIN, it is a
 * library that does the same from a local scope. Its arguments are that library and a stand-in driver. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "api.h"

#pragma weak cuMemHostAlloc
#pragma weak cudaMallocHost
#pragma weak hipHostMalloc

void probe(const char *moment);

static void look_up(const char *scope, void *handle, const char *name)
{
    errno = EXDEV;
    void *found = dlsym(handle, name);
    int seen_errno = errno;
    const char *error = dlerror();
    printf("  %s %s: %s, %s, errno %d\n", scope, name, found ? "found" : "missing",
           !error                ? "no error"
           : strstr(error, name) ? "error names it"
                                 : error,
           seen_errno);
    void *block;
    if (found && strcmp(name, "cuMemHostAlloc") == 0)
        printf("  it returns %d\n", ((__typeof__(cuMemHostAlloc) *)found)(&block, 4096, 8));
}

#ifdef PLUGIN
int only_in_plugin;
#endif

static int (*const volatile in_data)(void **, size_t) = cudaMallocHost;

__attribute__((visibility("protected"))) void probe(const char *moment)
{
    static const char *const names[] = {"cuMemHostAlloc", "cudaMallocHost", "hipFree", "cuGetProcAddress_v2",
                                        "cudnnCreate",    "only_in_plugin", "puts",    "cu"};
    printf("%s: weak %d %d %d %d\n", moment, !!cuMemHostAlloc, !!cudaMallocHost, !!hipHostMalloc, !!in_data);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        look_up("default", RTLD_DEFAULT, names[i]);
        look_up("next", RTLD_NEXT, names[i]);
        look_up("program", dlopen(NULL, RTLD_LAZY), names[i]);
        look_up("libc", dlopen("libc.so.6", RTLD_LAZY), names[i]);
    }
}

#ifndef PLUGIN
static void probe_from_plugin(const char *path, const char *moment)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ((__typeof__(probe) *)dlsym(plugin, "probe"))(moment);
    dlclose(plugin);
}

int main(int count, char **paths)
{
    if (count != 3)
        return 2;
    probe("alone");
    probe_from_plugin(paths[1], "plugin");
    look_up("driver", dlopen(paths[2], RTLD_NOW), "cuMemHostAlloc");
    probe("beside a local driver");
    dlopen(paths[2], RTLD_NOW | RTLD_GLOBAL);
    probe("beside a global driver");
    probe_from_plugin(paths[1], "plugin beside a global driver");
    return 0;
}
#endif
