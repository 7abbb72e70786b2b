#include "hooks/base/hooks.h"

#define LEAST_ANNOUNCED_BYTES (256 * KIB) /* smaller ones show in no report */

THREAD_LOCAL struct thread_state thread;

void (*announce_own_mapping)(const void *memory, size_t size);

void *map_once(_Atomic(void *) *slot, size_t size)
{
    void *other = *slot;
    if (other)
        return other;
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    if (memory == MAP_FAILED)
        return *slot;
    if (!atomic_compare_exchange_strong(slot, &other, memory))
        syscall(SYS_munmap, memory, size);
    else if (size >= LEAST_ANNOUNCED_BYTES && announce_own_mapping)
        announce_own_mapping(memory, size);
    return *slot;
}
