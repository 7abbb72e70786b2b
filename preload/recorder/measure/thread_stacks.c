#include "recorder/measure/thread_stacks.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ABOVE_DESCRIPTOR_BYTES (16 * KIB) /* on aarch64, the thread's own variables lie there */

typedef VECTOR(uint64_t) address_list;

/* The first thread's descriptor is not on its stack. */
static void add_descriptors(address_list *addresses, const struct process *process)
{
    int fd = process->stat.threads > 1 ? open_process_file(process->pid, "task", O_RDONLY | O_DIRECTORY) : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        long thread = strtol(entry->d_name, NULL, 10);
        uintptr_t address = 0;
        size_t size;
        if (thread > 0 && thread != process->pid && syscall(SYS_get_robust_list, thread, &address, &size) == 0 &&
            address)
            vector_push(addresses, address);
    }
    if (folder)
        closedir(folder);
}

/* Returns whether the address lies in memory that a call asked for. Its holder stays that call. */
static bool mark_block(struct space *space, uint64_t address)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        struct range *range = range_map_next(&space->layers[layer], address);
        if (!range || range->start > address)
            continue;
        enum site_role role = site_role(space->sites, range->block.site);
        if ((role == ROLE_BLOCK || role == ROLE_MAPPING) && !(range->flags & BLOCK_ALLOCATOR) &&
            range->end - address <= ABOVE_DESCRIPTOR_BYTES)
            range->block.site =
                site_for(space->sites, ROLE_STACKS, site_stack(space->sites, range->block.site), NULL, NULL);
        return true;
    }
    return false;
}

static int by_value(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void split_regions(struct region_list *list, const address_list *tops)
{
    __typeof__(list->regions) split = {0};
    const uint64_t *top = tops->items, *last = top + tops->count;
    FOR_EACH (region, &list->regions) {
        for (; top < last && *top <= region->end; top++) {
            if (*top > region->start) {
                struct region *stack = vector_push(&split, *region);
                stack->use = REGION_STACK;
                stack->end = region->start = *top;
            }
        }
        if (region->start < region->end)
            vector_push(&split, *region);
    }
    vector_free(&list->regions);
    list->regions = split;
}

void thread_stacks_mark(struct region_list *list, struct process *process, const struct process *eldest)
{
    address_list descriptors = {0}, tops = {0};
    add_descriptors(&descriptors, process);
    if (eldest != process &&
        process->reader.ring) /* without hooks, a block may lie where the eldest has a later thread */
        add_descriptors(&descriptors, eldest);
    FOR_EACH (address, &descriptors) {
        const struct region *region = regions_find(list, *address);
        if (!mark_block(&process->space, *address) && region && region->use == REGION_ANONYMOUS)
            vector_push(&tops, round_up(*address + 1, (uint64_t)getpagesize()));
    }
    vector_sort(&tops, by_value);
    if (tops.count)
        split_regions(list, &tops);
    vector_free(&descriptors);
    vector_free(&tops);
}
