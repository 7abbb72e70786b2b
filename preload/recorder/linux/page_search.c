#include "recorder/linux/page_search.h"

#include <unistd.h>

#include "memtrace/linux.h"

static struct linux_page_scan scan_for(uint64_t category, uint64_t start, uint64_t end)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    return (struct linux_page_scan){.size = sizeof(struct linux_page_scan),
                                    .start = start / page_bytes * page_bytes,
                                    .end = round_up(end, page_bytes),
                                    .category_mask = category,
                                    .return_mask = category};
}

bool page_search_count_zeroes(int fd, uint64_t start, uint64_t end, uint64_t *bytes)
{
    struct linux_page_region regions[64];
    struct linux_page_scan scan = scan_for(LINUX_PAGE_IS_ZERO, start, end);
    scan.regions = (uintptr_t)regions;
    scan.region_count = LENGTH_OF(regions);
    do {
        int count = ioctl(fd, LINUX_PAGEMAP_SCAN, &scan);
        if (count < 0)
            return false;
        for (int i = 0; i < count; i++)
            *bytes += excess(min_u64(regions[i].end, end), max_u64(regions[i].start, start));
        scan.start = count == LENGTH_OF(regions) ? scan.walk_end : scan.end;
    } while (scan.start < scan.end);
    return true;
}

bool page_search_next_resident(int fd, uint64_t *address, uint64_t end)
{
    struct linux_page_region found = {.start = end};
    struct linux_page_scan scan = scan_for(LINUX_PAGE_IS_PRESENT | LINUX_PAGE_IS_ZERO, *address, end);
    scan.category_inverted = LINUX_PAGE_IS_ZERO;
    scan.regions = (uintptr_t)&found;
    scan.region_count = scan.max_pages = 1;
    if (ioctl(fd, LINUX_PAGEMAP_SCAN, &scan) < 0)
        return false;
    *address = clamp_u64(found.start, *address, end);
    return true;
}
