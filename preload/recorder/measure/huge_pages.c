#include "recorder/measure/huge_pages.h"

#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/mounts.h"
#include "recorder/linux/pagemap.h"

enum { PROBES_PER_REGION = 128 }; /* as for a whole process */

/* Pages that are mapped once add up. Of the others, the largest view is taken to hold the rest. */
struct huge_file {
    struct block block;
    uint64_t size, private_bytes, shared_bytes;
    uint32_t viewer; /* the process that is being measured */
    uint64_t viewed_size, viewed_shared_bytes;
};

static void add_mount(char *line, void *context)
{
    struct huge_pages *huge = context;
    struct mount mount;
    if (!mount_parse(line, &mount))
        return;
    if (strcmp(mount.type, "hugetlbfs") == 0)
        vector_push(&huge->devices, mount.device);
    huge->are_charged |= strcmp(mount.type, "cgroup2") == 0 && strstr(mount.options, "memory_hugetlb_accounting");
}

/* The kernel's own mounts are in no list. It has one for ordinary shared memory, and one for each size of huge page. */
static bool is_huge(const struct huge_pages *huge, const struct tmpfs *tmpfs, dev_t device, const char *path)
{
    FOR_EACH (known, &huge->devices)
        if (*known == device)
            return true;
    return (starts_with(path, "/anon_hugepage") || starts_with(path, "/SYSV") || starts_with(path, "/memfd:")) &&
           tmpfs->kernel_device && device != tmpfs->kernel_device;
}

void huge_pages_mark(struct huge_pages *huge, const struct tmpfs *tmpfs, struct region_list *list)
{
    if (!huge->has_read_mounts) {
        int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, add_mount, huge);
        close(fd);
        huge->has_read_mounts = true;
    }
    FOR_EACH (region, &list->regions) {
        region->is_huge = region->device && is_huge(huge, tmpfs, region->device, region_path(list, region));
        region->use = region->is_huge ? REGION_IGNORED : region->use;
    }
}

void huge_pages_begin(struct huge_pages *huge)
{
    table_free(&huge->files);
    huge->files = TABLE_OF(struct huge_file);
}

/* The call that asked for the region; without a site, if no hook saw one. */
static struct block block_of(const struct process *process, const struct region *region)
{
    for (size_t layer = LAYER_BLOCKS; layer < LAYER_COUNT; layer++) {
        const struct range *range = range_map_next(&process->space.layers[layer], region->start);
        if (range && range->start < region->end)
            return range->block;
    }
    return (struct block){.origin = process->id};
}

void huge_pages_measure(struct huge_pages *huge, struct process *process, const struct region_list *list)
{
    struct pagemap pagemap = {.fd = -1, .eldest_fd = -1, .spacing_pages = 1, .most_probes = PROBES_PER_REGION};
    FOR_EACH (region, &list->regions) {
        if (!region->is_huge)
            continue;
        pagemap.fd = pagemap.fd < 0 ? open_process_file(process->visible_thread, "pagemap", O_RDONLY) : pagemap.fd;
        struct residency found = pagemap_measure(&pagemap, region->start, region->end);
        struct huge_file *file = table_at(&huge->files, hash_pair(region->device, region->inode) | 1);
        file->block = file->block.site ? file->block : block_of(process, region);
        if (file->viewer != process->id)
            file->viewed_size = file->viewed_shared_bytes = 0;
        file->viewer = process->id;
        file->viewed_size += region->end - region->start;
        file->viewed_shared_bytes += found.shared_bytes + found.file_shared_bytes;
        file->size = max_u64(file->size, file->viewed_size);
        file->private_bytes += found.private_bytes + found.file_private_bytes;
        file->shared_bytes = max_u64(file->shared_bytes, file->viewed_shared_bytes);
    }
    process->measured.has_huge_pages = pagemap.fd >= 0;
    if (pagemap.fd >= 0)
        close(pagemap.fd);
}

void huge_pages_end(struct huge_pages *huge, struct sites *sites, bool has_cgroup_limit, struct table *holdings)
{
    uint64_t outside_bytes = 0;
    TABLE_FOR_EACH (struct huge_file, file, &huge->files) {
        uint64_t bytes = file->private_bytes + file->shared_bytes;
        if (!huge->are_charged || !has_cgroup_limit) {
            outside_bytes += bytes;
            continue;
        }
        uint32_t stack = file->block.site ? site_stack(sites, file->block.site) : 0;
        struct holding *holding = table_at(
            holdings, holding_key(site_for(sites, ROLE_MAPPING, stack, "huge pages", NULL), file->block.origin));
        holding->private_bytes += bytes;
        holding->requested_bytes += file->size;
        holding->blocks++;
    }
    if (outside_bytes > huge->noted_bytes) {
        trace_note(sites->trace, 0, NOTE_HUGE_PAGES, outside_bytes - huge->noted_bytes, NULL);
        huge->noted_bytes = outside_bytes;
    }
}
