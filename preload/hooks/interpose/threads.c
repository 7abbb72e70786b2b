#include "hooks/interpose/threads.h"

#include <signal.h>

#include "hooks/elf/next.h"
#include "hooks/track/track.h"
#include "hooks/transport/channel.h"

void threads_withdraw_if_undefined(const struct dynamic_tables *ours)
{
    ElfW(Sym) *symbol = next.pthread_create ? NULL : dynamic_find_version(ours, "pthread_create", NULL);
    if (symbol)
        dynamic_withdraw(symbol);
}

/* The name of the library that holds this code, or an empty string. */
static const char *library_at(uintptr_t address)
{
    struct object object;
    return object_at(address, &object) && object.map && object.map->l_name ? base_name(object.map->l_name) : "";
}

/* 0 if it is not known. The function that tells is in libpthread, to which this library is not linked. */
static uint64_t stack_bytes_of(const pthread_attr_t *attributes)
{
    __typeof__(pthread_attr_getstacksize) *get_size =
        (__typeof__(get_size))objects_find_symbol_after_us("pthread_attr_getstacksize");
    pthread_attr_t defaults;
    size_t size = 0;
    if (!get_size || pthread_attr_init(&defaults) != 0)
        return 0;
    get_size(attributes ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

static bool is_openmp_runtime(const char *library)
{
    return starts_with(library, "libgomp") || starts_with(library, "libomp.") || starts_with(library, "libomp-") ||
           starts_with(library, "libiomp") || starts_with(library, "libnvomp");
}

static bool has_gfortrans_fault_handler(void)
{
    struct sigaction action;
    return sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
           !(action.sa_flags & SA_ONSTACK) && starts_with(library_at((uintptr_t)action.sa_handler), "libgfortran");
}

static void note_first_openmp_worker(const pthread_attr_t *attributes, const void *caller)
{
    static atomic_bool is_noted;
    if (is_noted || !is_openmp_runtime(library_at((uintptr_t)caller)) || atomic_exchange(&is_noted, true))
        return;
    struct process_event event = {0, now_ns(), stack_bytes_of(attributes), has_gfortrans_fault_handler(), 0};
    channel_send(EVENT_OPENMP, 0, &event, sizeof event, NULL, 0);
}

EXPORT int pthread_create(pthread_t *restrict id, const pthread_attr_t *restrict attributes, void *(*run)(void *),
                          void *restrict argument)
{
    next_resolve();
    __typeof__(pthread_create) *create =
        next.pthread_create ? next.pthread_create : (__typeof__(create))objects_find_symbol_after_us("pthread_create");
    if (!create)
        return EAGAIN;
    int errno_before = errno;
    if (!track_is_on())
        return create(id, attributes, run, argument);
    note_first_openmp_worker(attributes, __builtin_return_address(0));
    errno = 0;
    int result = create(id, attributes, run, argument), error = errno;
    /* The result is the same for a stack that was refused as for one thread too many. errno tells them apart. */
    if (result == EAGAIN || result == ENOMEM) {
        struct call call = track_begin(stack_bytes_of(attributes), BLOCK_MAPPING | BLOCK_THREAD, false);
        track_fail(&call, error == ENOMEM ? ENOMEM : (uint64_t)result);
    }
    errno = error ? error : errno_before;
    return result;
}
