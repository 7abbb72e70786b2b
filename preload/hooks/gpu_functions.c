#include "gpu_functions.h"

#define DESCRIBE(name, interface, action) {#name, interface, action},

const struct gpu_function gpu_functions[GPU_FUNCTION_COUNT] = {GPU_FUNCTIONS(DESCRIBE)};

const struct gpu_function *gpu_function_named(const char *name)
{
    if (LIKELY(!(name[0] == 'c' && name[1] == 'u') && !(name[0] == 'h' && name[1] == 'i')))
        return NULL;
    for (const struct gpu_function *function = gpu_functions; function < gpu_functions + GPU_FUNCTION_COUNT;
         function++) {
        size_t length = 0;
        while (name[length] && name[length] == function->name[length])
            length++;
        if (name[length] == function->name[length])
            return function;
    }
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
