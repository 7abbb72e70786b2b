/* The dynamic linker refuses to start a program if a preloaded library names a symbol version that its glibc lacks,
 * and an image may have any glibc. So the library names only the first version. These are the newer functions that it
 * uses; they are private to it, and call the C library's where there is one. */
#include <fcntl.h>

#include "hooks/elf/dynamic.h"
#include "hooks/elf/objects.h"

/* Under these names the compiler does not take them for its built-in functions. */
void *libc_memmove(void *to, const void *from, size_t size) __asm__("memmove");
INTERNAL void *private_memcpy(void *to, const void *from, size_t size) __asm__("memcpy");
INTERNAL unsigned long private_getauxval(unsigned long type) __asm__("getauxval");
INTERNAL int private_clock_gettime(clockid_t clock, struct timespec *time) __asm__("clock_gettime");

void *private_memcpy(void *to, const void *from, size_t size)
{
    return libc_memmove(to, from, size);
}

static unsigned long auxiliary_value_from_kernel(unsigned long type)
{
    static _Atomic unsigned long values[AT_SECURE + 1];
    static atomic_bool is_read;
    if (!is_read) {
        int saved_errno = errno;
        long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/auxv", O_RDONLY | O_CLOEXEC);
        for (ElfW(auxv_t) entry; syscall(SYS_read, fd, &entry, sizeof entry) == sizeof entry;)
            if (entry.a_type < LENGTH_OF(values))
                values[entry.a_type] = entry.a_un.a_val;
        syscall(SYS_close, fd);
        errno = saved_errno;
        is_read = true;
    }
    return type < LENGTH_OF(values) ? values[type] : 0;
}

/* objects.c starts from getauxval, so this search starts from what glibc or musl exports for debuggers. */
static uintptr_t find_in_libc(const char *name)
{
    extern struct r_debug glibc_debug __asm__("_r_debug") __attribute__((weak));
    extern struct r_debug *musl_debug __asm__("_dl_debug_addr") __attribute__((weak));
    const struct r_debug *debug = &musl_debug ? musl_debug : &glibc_debug;
    for (const struct link_map *map = debug ? debug->r_map : NULL; map; map = map->l_next) {
        if (dynamic_find_symbol(map, "__libc_start_main")) {
            const ElfW(Sym) *symbol = dynamic_find_symbol(map, name);
            if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
                return map->l_addr + symbol->st_value;
        }
    }
    return 0;
}

static uintptr_t choose(_Atomic uintptr_t *chosen, const char *name, uintptr_t fallback)
{
    uintptr_t address = atomic_load_explicit(chosen, memory_order_relaxed);
    if (UNLIKELY(!address)) {
        address = find_in_libc(name);
        *chosen = address = address ? address : fallback;
    }
    return address;
}

unsigned long private_getauxval(unsigned long type)
{
    static _Atomic uintptr_t chosen;
    return ((__typeof__(&private_getauxval))choose(&chosen, "getauxval", (uintptr_t)auxiliary_value_from_kernel))(type);
}

static int time_from_kernel(clockid_t clock, struct timespec *time)
{
    return (int)syscall(SYS_clock_gettime, clock, time);
}

int private_clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Atomic uintptr_t chosen;
    return ((__typeof__(&time_from_kernel))choose(&chosen, "clock_gettime", (uintptr_t)time_from_kernel))(clock, time);
}
