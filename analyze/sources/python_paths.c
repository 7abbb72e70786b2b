#include "sources/python_paths.h"

#include "memtrace/base.h"

const char *below_packages(const char *path)
{
    const char *site = strstr(path, "/site-packages/"), *dist = strstr(path, "/dist-packages/");
    if (site || dist)
        return (site ? site : dist) + strlen("/site-packages/");
    return ends_with(path, "/share/memtrace/python/memtrace.py") ? base_name(path) : NULL;
}

const char *python_module_path(const char *path)
{
    const char *library = strstr(path, "/lib/python3."), *below = below_packages(path);
    library = library ? library : strstr(path, "/lib64/python3.");
    if (below || !library)
        return below;
    below = strchr(strstr(library, "python3."), '/');
    return !below ? NULL : below + (starts_with(below, "/lib-dynload/") ? strlen("/lib-dynload/") : 1);
}
