/* Hooks on the dynamic linker. dlopen has none: it takes its search path from its caller's address.
 *
 * dlsym too takes its scope from there. So our dlsym only chooses where to jump, and all names but those of
 * gpu/functions.h reach the next dlsym with the caller's own return address. */
#include <dlfcn.h>

#include "hooks/elf/lookup.h"
#include "hooks/elf/next.h"
#include "hooks/gpu/routes.h"
#include "hooks/stack/unwind.h"

typedef void *lookup(void *handle, const char *name);

EXPORT int dlclose(void *handle)
{
    next_resolve();
    unwind_before_unload();
    int result = next_dlclose(handle), saved_errno = errno;
    unwind_after_unload();
    gpu_forget_definitions();
    errno = saved_errno;
    return result;
}

/* For a weak reference to dlsym in a process without libdl. */
static void *find_nothing(void *handle, const char *name)
{
    (void)handle;
    (void)name;
    return NULL;
}

/* The C library's, unless another preloaded library hooks dlsym too. */
static lookup *following_dlsym(void)
{
    static _Atomic(lookup *) following;
    lookup *found = atomic_load_explicit(&following, memory_order_relaxed);
    if (UNLIKELY(!found))
        following = found = (lookup *)objects_find_symbol_after_us("dlsym");
    return found ? found : find_nothing;
}

/* UCX overwrites the code that it finds for mmap, cuMemFree and their relatives. Ours must live on, and will call what
 * it has patched. */
static SLOW_PATH bool is_patcher(const void *caller)
{
    int saved_errno = errno;
    const struct link_map *map = next_is_resolved ? lookup_object_after_us(caller) : NULL;
    errno = saved_errno;
    return map && starts_with(base_name(map->l_name), "libucm");
}

static void *hand_out(const char *name, void *found, const void *caller)
{
    return found && !is_patcher(caller) ? gpu_wrap(gpu_function_named(name), found) : found;
}

/* Where the search ends at our export, it is taken up again behind it. The lookup that decides comes last, and so sets
 * what dlerror will say. */
static void *look_up_gpu_function(void *handle, const char *name)
{
    const void *caller = __builtin_return_address(0);
    if (handle != RTLD_NEXT) {
        void *found = following_dlsym()(handle, name);
        if (found && !lookup_is_our_code(found))
            return hand_out(name, found, caller);
        if (!found && lookup_take_error())
            return following_dlsym()(handle, name);
    }
    int saved_errno = errno;
    void *found = lookup_from_here(RTLD_NEXT, name);
    if (!found && handle == RTLD_DEFAULT)
        found = lookup_in_dependencies(name, caller);
    if (found)
        lookup_take_error();
    else if (handle != RTLD_NEXT)
        lookup_fail(name);
    errno = saved_errno;
    return hand_out(name, found, caller);
}

/* RTLD_NEXT is how other tools find the code that they wrap or patch, so it gets the real thing where it can. */
static SLOW_PATH bool needs_our_answer(void *handle, const char *name, const void *caller)
{
    int saved_errno = errno;
    next_resolve();
    bool is_needed = handle != RTLD_NEXT || (!lookup_object_after_us(caller) && !lookup_from_here(RTLD_NEXT, name));
    errno = saved_errno;
    return is_needed;
}

static bool is_mapping_function(const char *name)
{
    static const char names[][8] = {"mmap", "mmap64", "munmap", "madvise", "mremap", "brk", "sbrk"};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (is_same_name(name, names[i]))
            return true;
    return false;
}

static void *look_up_behind_us(void *handle, const char *name)
{
    void *found = lookup_from_here(handle, name);
    return lookup_is_our_code(found) ? lookup_from_here(RTLD_NEXT, name) : found;
}

static __attribute__((used)) lookup *route_lookup(void *handle, const char *name, const void *caller)
{
    if (UNLIKELY(handle == RTLD_DEFAULT && name && is_mapping_function(name) && is_patcher(caller)))
        return look_up_behind_us;
    bool is_ours = name && UNLIKELY(gpu_function_named(name)) && needs_our_answer(handle, name, caller);
    return is_ours ? look_up_gpu_function : following_dlsym();
}

#define DEFINE_DLSYM(instructions)                                                                                     \
    __asm__(".pushsection .text.dlsym, \"ax\", %progbits\n"                                                            \
            ".globl dlsym\n"                                                                                           \
            ".type dlsym, %function\n"                                                                                 \
            ".p2align 4\n"                                                                                             \
            "dlsym:\n"                                                                                                 \
            ".cfi_startproc\n" instructions ".cfi_endproc\n"                                                           \
            ".size dlsym, . - dlsym\n"                                                                                 \
            ".popsection\n")

#if defined(__x86_64__)
DEFINE_DLSYM(".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64, which old assemblers lack */
             "mov (%rsp), %rdx\n"
             "sub $24, %rsp\n"
             ".cfi_adjust_cfa_offset 24\n"
             "mov %rdi, (%rsp)\n"
             "mov %rsi, 8(%rsp)\n"
             "call route_lookup\n"
             "mov (%rsp), %rdi\n"
             "mov 8(%rsp), %rsi\n"
             "add $24, %rsp\n"
             ".cfi_adjust_cfa_offset -24\n"
             "jmp *%rax\n");
#elif defined(__aarch64__)
DEFINE_DLSYM("hint 34\n" /* bti c */
             "stp x29, x30, [sp, -32]!\n"
             ".cfi_def_cfa_offset 32\n"
             ".cfi_offset 29, -32\n"
             ".cfi_offset 30, -24\n"
             "mov x29, sp\n"
             "stp x0, x1, [sp, 16]\n"
             "mov x2, x30\n"
             "bl route_lookup\n"
             "mov x16, x0\n"
             "ldp x0, x1, [sp, 16]\n"
             "ldp x29, x30, [sp], 32\n"
             ".cfi_restore 29\n"
             ".cfi_restore 30\n"
             ".cfi_def_cfa_offset 0\n"
             "br x16\n");
#endif
