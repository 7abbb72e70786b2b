#include "recorder/measure/pinned_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "memtrace/pins.h"

static bool is_on_file(const struct space *space, const struct range *pin)
{
    const struct range *mapping = range_map_next(&space->layers[LAYER_MAPPINGS], pin->start);
    return (pin->flags & PIN_IN_PLACE) && mapping && mapping->start < pin->end && (mapping->flags & BLOCK_FILE);
}

/* 0 if the process has registered no file. */
static uint64_t hash_pins(const struct process *process)
{
    uint64_t hash = 0;
    if (process->space.has_registered_memory)
        RANGE_MAP_FOR_EACH (pin, &process->space.layers[LAYER_PINS])
            if (is_on_file(&process->space, pin) && pin->block.origin == process->id)
                hash += hash_pair(pin->block.born_us, pin->start ^ pin->end << 1);
    return hash;
}

/* Pinning a private mapping that can be written makes copies, and those are the process's own. */
static bool is_cache(const struct region_list *regions, const struct region *region, const struct tmpfs *tmpfs)
{
    return region->inode && !region->is_huge && (region->use == REGION_SHARED || starts_with(region->access, "r-")) &&
           !tmpfs_has_device(tmpfs, region->device) && !starts_with(region_path(regions, region), "/dev/");
}

static void find_parts(struct pinned_files *files, const struct process *process, struct shared_memory *shared,
                       struct region_list *regions)
{
    int fd = open_process_file(process->visible_thread, "maps", O_RDONLY);
    if (fd < 0)
        return;
    regions_read(regions, process->visible_thread, fd);
    close(fd);
    huge_pages_mark(&shared->huge_pages, &shared->tmpfs, regions);
    FOR_EACH (region, &regions->regions) {
        const struct range *pin = NULL;
        for (uint64_t at = region->start; at < region->end && is_cache(regions, region, &shared->tmpfs) &&
                                          (pin = range_map_next(&process->space.layers[LAYER_PINS], at));
             at = pin->end) {
            uint64_t start = max_u64(pin->start, region->start), end = min_u64(pin->end, region->end);
            if (start < end && is_on_file(&process->space, pin))
                vector_push(&files->parts, (struct pinned_file_part){hash_pair(region->device, region->inode),
                                                                     region->offset + start - region->start,
                                                                     region->offset + end - region->start, pin->block});
        }
    }
}

static int by_place(const void *a, const void *b)
{
    const struct pinned_file_part *first = a, *second = b;
    int order = compare_u64(first->file, second->file);
    return order ? order : compare_u64(first->start, second->start);
}

static void cut_overlaps(struct pinned_files *files)
{
    vector_sort(&files->parts, by_place);
    for (size_t i = 1; i < files->parts.count; i++) {
        struct pinned_file_part *part = &files->parts.items[i];
        if (part[-1].file == part->file) {
            part->start = max_u64(part->start, part[-1].end);
            part->end = max_u64(part->end, part->start);
        }
    }
}

uint64_t pinned_files_update(struct pinned_files *files, const struct processes *processes,
                             struct shared_memory *shared, struct region_list *regions)
{
    uint64_t hash = 0, bytes = 0;
    PROCESS_FOR_EACH (process, processes)
        hash += hash_pins(process);
    if (hash != files->pins_hash) {
        files->pins_hash = hash;
        files->parts.count = 0;
        PROCESS_FOR_EACH (process, processes)
            if (hash_pins(process))
                find_parts(files, process, shared, regions);
        cut_overlaps(files);
    }
    FOR_EACH (part, &files->parts)
        bytes += part->end - part->start;
    return bytes;
}

void pinned_files_add(const struct pinned_files *files, struct sites *sites, struct table *holdings)
{
    FOR_EACH (part, &files->parts) {
        if (part->start == part->end)
            continue;
        uint32_t site = site_for(sites, ROLE_PINNED, site_stack(sites, part->block.site), NULL, PIN_SITE_DRIVER);
        struct holding *holding = table_at(holdings, holding_key(site, part->block.origin));
        holding->private_bytes += part->end - part->start;
        holding->requested_bytes += part->end - part->start;
        holding->blocks++;
    }
}
