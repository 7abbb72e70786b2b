#include "hooks/base/hooks.h"

THREAD_LOCAL struct thread_state thread;

void *map_once(_Atomic(void *) *slot, size_t size)
{
    void *other = *slot;
    if (other)
        return other;
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    if (memory != MAP_FAILED && !atomic_compare_exchange_strong(slot, &other, memory))
        syscall(SYS_munmap, memory, size);
    return *slot;
}
