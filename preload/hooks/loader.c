/* Hooks on the dynamic linker. dlopen has none: it takes its search path from its caller's address. */
#include <dlfcn.h>

#include "next.h"
#include "unwind.h"

EXPORT int dlclose(void *handle)
{
    next_resolve();
    unwind_before_unload();
    int result = next.dlclose(handle), saved_errno = errno;
    unwind_after_unload();
    errno = saved_errno;
    return result;
}
