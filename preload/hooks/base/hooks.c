#include "hooks/base/hooks.h"

#define LEAST_LISTED_BYTES                                                                                             \
    (256 * KIB) /* smaller ones show in no report, and a workspace for each core would fill the list */

THREAD_LOCAL struct thread_state thread;

struct own_mappings own_mappings;

static void list(void *memory, size_t size)
{
    size_t index = own_mappings.count;
    while (index < MOST_OWN_MAPPINGS && !atomic_compare_exchange_weak(&own_mappings.count, &index, index + 1)) {
    }
    if (index < MOST_OWN_MAPPINGS) {
        own_mappings.items[index].size = size;
        own_mappings.items[index].start = (uintptr_t)memory;
    }
}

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
    else if (size >= LEAST_LISTED_BYTES)
        list(memory, size);
    return *slot;
}
