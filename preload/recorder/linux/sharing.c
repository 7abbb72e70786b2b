#include "recorder/linux/sharing.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

static void take_line(char *line, void *context)
{
    struct sharing *sharing = context;
    if (!isupper((unsigned char)*line)) {
        uint64_t start = strtoull(line, &line, 16);
        vector_push(&sharing->regions, (struct shared_region){start, .end = *line ? strtoull(line + 1, NULL, 16) : 0});
    } else if (sharing->regions.count) {
        struct shared_region *region = &sharing->regions.items[sharing->regions.count - 1];
        region->private_bytes += keyed_number(line, "Private_Dirty") * KIB;
        region->shared_bytes += keyed_number(line, "Shared_Dirty") * KIB;
        region->anonymous_bytes += keyed_number(line, "Anonymous") * KIB;
    }
}

static uint64_t anonymous_bytes_of(pid_t pid)
{
    struct process_memory memory;
    return read_process_memory(pid, &memory) ? memory.anonymous_bytes : 0;
}

const struct sharing *sharing_read(struct sharing *sharing, pid_t pid)
{
    sharing->pid = pid;
    sharing->anonymous_bytes = anonymous_bytes_of(pid);
    sharing->regions.count = 0;
    int fd = open_process_file(pid, "smaps", O_RDONLY);
    if (fd >= 0) {
        for_each_line(fd, take_line, sharing);
        close(fd);
    }
    return sharing;
}

uint64_t sharing_gained_bytes(const struct sharing *sharing)
{
    return excess(anonymous_bytes_of(sharing->pid), sharing->anonymous_bytes);
}

struct shared_region sharing_around(const struct sharing *sharing, uint64_t start, uint64_t end)
{
    const struct shared_region *regions = sharing->regions.items;
    size_t low = 0;
    for (size_t high = sharing->regions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (regions[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    struct shared_region sum = {start, .end = end};
    for (; low < sharing->regions.count && regions[low].start < end; low++) {
        sum.private_bytes += regions[low].private_bytes;
        sum.shared_bytes += regions[low].shared_bytes;
        sum.anonymous_bytes += regions[low].anonymous_bytes;
    }
    return sum;
}
