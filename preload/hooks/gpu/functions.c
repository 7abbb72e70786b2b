#include "hooks/gpu/functions.h"

#define DESCRIBE(name, interface, action) {#name, interface, action},

const struct gpu_function gpu_functions[GPU_FUNCTION_COUNT] = {GPU_FUNCTIONS(DESCRIBE)};

const struct gpu_function *gpu_function_named(const char *name)
{
    if (LIKELY(!(name[0] == 'c' && name[1] == 'u') && !(name[0] == 'h' && name[1] == 'i')))
        return NULL;
    for (size_t i = 0; i < GPU_FUNCTION_COUNT; i++)
        if (is_same_name(name, gpu_functions[i].name))
            return &gpu_functions[i];
    return NULL;
}

const struct gpu_function *gpu_function_queried(const char *name, int version)
{
    enum { FIRST_VERSION_OF_64_BITS = 3020 };
    char newer[sizeof gpu_functions->name] = "";
    bool has_newer = version >= FIRST_VERSION_OF_64_BITS && append_text(newer, sizeof newer, name) &&
                     append_text(newer, sizeof newer, "_v2") && gpu_function_named(newer);
    return gpu_function_named(has_newer ? newer : name);
}
