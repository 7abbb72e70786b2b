#include "recorder/writers/fault_site.h"

#include "recorder/linux/elf_file.h"
#include "recorder/measure/watched.h"

#define FRESH_US (20 * MILLISECOND_US) /* so soon after its allocation, a block is filled by the code that made it */

static uint32_t static_site(struct sites *sites, struct region_list *regions, const struct region *region,
                            uint64_t address)
{
    const char *path = region_path(regions, region), *name = NULL;
    uint64_t offset = address - region->module_start;
    if (region->end - region->start >= LARGE_SYMBOL_BYTES) {
        const struct elf_layout *layout = elf_layout_of(&regions->layouts, regions->pid, path, region->inode);
        FOR_EACH (symbol, &layout->symbols)
            if (!name && offset >= symbol->start && offset < symbol->end)
                name = symbol->name;
    }
    return name ? site_for(sites, ROLE_STATIC, 0, path, name) : 0;
}

/* The list may be older than the heap's last growth, or than the mapping. */
static bool is_beyond_heap(const struct region_list *regions, uint64_t address)
{
    const struct region *below = NULL;
    FOR_EACH (region, &regions->regions)
        below = region->end <= address ? region : below;
    return below && below->use == REGION_HEAP && address - below->end < GIB;
}

/* And than the growth of the first thread's stack, which alone has no guard below it. */
static bool is_below_stack(const struct region_list *regions, uint64_t address)
{
    FOR_EACH (region, &regions->regions)
        if (region->start > address)
            return region->use == REGION_STACK;
    return false;
}

bool fault_site(const struct process *process, struct region_list *regions, uint64_t address, uint64_t time_us,
                uint32_t *site)
{
    struct sites *sites = process->space.sites;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        const struct range *range = range_map_next(&process->space.layers[layer], address);
        if (!range || range->start > address)
            continue;
        *site = range->block.site;
        return !(range->flags & BLOCK_ALLOCATOR) && range->block.born_us + FRESH_US <= time_us;
    }
    const struct region *region = regions_find(regions, address);
    if (region ? region->use == REGION_STACK && !(process->flags & PROCESS_WATCHED)
               : is_below_stack(regions, address)) {
        *site = site_for(sites, ROLE_STACKS, 0, NULL, NULL);
        return true;
    }
    if ((process->flags & PROCESS_WATCHED) &&
        (!region || region->use == REGION_HEAP || region->use == REGION_ANONYMOUS)) {
        *site = watched_site(sites, process, region ? region->use == REGION_HEAP : is_beyond_heap(regions, address));
        return true;
    }
    switch (region ? region->use : REGION_IGNORED) {
    case REGION_STATIC:
        *site = static_site(sites, regions, region, address);
        return *site != 0;
    case REGION_SHARED:
        *site = 0;
        return true;
    default:
        return false;
    }
}
