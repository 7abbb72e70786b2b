/* A large range is cut into equal cells, and a few pages are read at an irregular place in each. Blocks are mostly
 * filled from one end, so where a full probe lies beside an empty one, the edge is found by bisection. */
#include "recorder/linux/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/page_search.h"

#define PRESENT (UINT64_C(1) << 63)
#define FILE_OR_SHMEM (UINT64_C(1) << 61)
#define EXCLUSIVE (UINT64_C(1) << 56)
#define NOT_IN_ELDEST UINT64_C(1) /* set here, in place of the hidden frame number */

enum {
    PROBE_PAGES = 8,               /* one cache line of the page table */
    READ_PAGES = 512,              /* one page table, which the kernel walks under one lock */
    DENSE_PAGES = 4 * PROBE_PAGES, /* probes this close cost more than reading all between them */
    ONE_PROBE_SHARE = 16,          /* a range below this part of the spacing is too small to change the sum */
    LEAST_CELLS = 4,               /* so that a range which is filled only in the middle is seen */
    PROBING_ERROR_SHARE = 8,       /* of a range: probes add less than this part */
    MOST_EDGES = 3,                /* more than a block that is filled from one or two places has */
    SPARSE_TIMES = 16,             /* a range so much larger than its whole process is hit by few probes */
    MOST_TABLES = 2048,            /* that one scan reads of such ranges: about 10 ms */
};

enum page_class { PRIVATE, SHARED, ORPHANED, FILE_PRIVATE, FILE_SHARED, ABSENT, MIXED };

struct class_bytes {
    uint64_t bytes[ABSENT + 1];
    uint64_t cell_bytes, mixed_cells;
};

struct probe {
    uint64_t page;
    uint64_t counts[ABSENT + 1];
    enum page_class class;
};

static uint64_t page_bytes(void)
{
    return (uint64_t)getpagesize();
}

static enum page_class class_of(uint64_t entry)
{
    if (!(entry & PRESENT))
        return ABSENT;
    if (entry & FILE_OR_SHMEM)
        return entry & EXCLUSIVE ? FILE_PRIVATE : FILE_SHARED;
    return entry & EXCLUSIVE ? PRIVATE : entry & NOT_IN_ELDEST ? ORPHANED : SHARED;
}

/* When a parent writes to a page, its children go on sharing the old one. No frame number says so, but its entry does.
 */
static void compare_with_eldest(const struct pagemap *map, uint64_t page, uint64_t *entries, size_t count)
{
    uint64_t eldest[READ_PAGES];
    bool any_shared = false;
    for (size_t i = 0; i < count; i++) {
        entries[i] &= ~NOT_IN_ELDEST;
        any_shared |= (entries[i] & (PRESENT | FILE_OR_SHMEM | EXCLUSIVE)) == PRESENT;
    }
    size_t size = count * sizeof *entries;
    if (!any_shared || map->eldest_fd < 0 ||
        pread(map->eldest_fd, eldest, size, (off_t)(page * sizeof *entries)) != (ssize_t)size)
        return;
    for (size_t i = 0; i < count; i++)
        entries[i] |= class_of(eldest[i] & ~NOT_IN_ELDEST) == SHARED ? 0 : NOT_IN_ELDEST;
}

static void read_entries(struct pagemap *map, uint64_t page, uint64_t *entries, size_t count)
{
    size_t size = count * sizeof *entries;
    if (map->has_failed || pread(map->fd, entries, size, (off_t)(page * sizeof *entries)) != (ssize_t)size) {
        map->has_failed = true;
        memset(entries, 0, size);
    }
    compare_with_eldest(map, page, entries, count);
}

static void read_whole(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    uint64_t entries[READ_PAGES], size = page_bytes(), last = (end - 1) / size;
    for (uint64_t page = start / size; page <= last; page += READ_PAGES) {
        size_t count = min_u64(last - page + 1, READ_PAGES);
        read_entries(map, page, entries, count);
        for (size_t i = 0; i < count; i++)
            if (entries[i] & PRESENT)
                sums->bytes[class_of(entries[i])] +=
                    min_u64((page + i + 1) * size, end) - max_u64((page + i) * size, start);
    }
}

static struct probe probe_at(struct pagemap *map, uint64_t page)
{
    uint64_t entries[PROBE_PAGES];
    read_entries(map, page, entries, PROBE_PAGES);
    struct probe probe = {.page = page};
    for (size_t i = 0; i < PROBE_PAGES; i++)
        probe.counts[class_of(entries[i])]++;
    probe.class = probe.counts[class_of(entries[0])] == PROBE_PAGES ? class_of(entries[0]) : MIXED;
    return probe;
}

/* Adds the pages from one probe's start to the next one's. */
static void add_between(struct pagemap *map, struct probe low, struct probe high, bool may_bisect,
                        struct class_bytes *sums)
{
    while (may_bisect && low.class != high.class && low.class != MIXED && high.class != MIXED &&
           high.page - low.page > PROBE_PAGES) {
        struct probe middle = probe_at(map, low.page + (high.page - low.page) / 2);
        if (middle.class == high.class) {
            sums->bytes[high.class] += (high.page - middle.page) * page_bytes();
            high = middle;
        } else {
            sums->bytes[low.class] += (middle.page - low.page) * page_bytes();
            if (middle.class != low.class) { /* the edge lies within it */
                sums->bytes[high.class] += (high.page - middle.page) * page_bytes();
                return;
            }
            low = middle;
        }
    }
    for (size_t class = 0; class <= ABSENT; class ++)
        sums->bytes[class] += scale((high.page - low.page) * page_bytes(), low.counts[class] + high.counts[class],
                                    UINT64_C(2) * PROBE_PAGES);
}

/* A heap is mostly written up to a few pages from its end. A probe on that edge says nothing of the cell beside it. */
static struct probe probe_near_end(struct pagemap *map, uint64_t page, int inwards)
{
    struct probe probe = probe_at(map, page);
    return probe.class == MIXED ? probe_at(map, page + (uint64_t)inwards) : probe;
}

static void read_probes(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    /* The ends are read exactly: a block's first page holds the allocator's header, and says nothing of the rest. */
    struct probe previous = probe_near_end(map, start / page_bytes() + PROBE_PAGES, PROBE_PAGES),
                 final = probe_near_end(map, end / page_bytes() - UINT64_C(2) * PROBE_PAGES, -PROBE_PAGES);
    uint64_t first = previous.page, last = final.page;
    read_whole(map, start, first * page_bytes(), sums);
    read_whole(map, last * page_bytes(), end, sums);
    uint64_t cells = clamp_u64((last - first) / map->spacing_pages, LEAST_CELLS, map->most_probes),
             width = (last - first) / cells;
    unsigned edges = 0;
    sums->cell_bytes = width * page_bytes();
    struct class_bytes bisected = *sums;
    for (uint64_t cell = 1, salt = map->salt; cell <= cells; cell++) {
        salt = previous.counts[ABSENT] ? 0 : salt;
        struct probe next = cell == cells ? final : probe_at(map, first + cell * width - hash_pair(cell, salt) % width);
        edges += previous.class != next.class;
        sums->mixed_cells += previous.class != next.class || next.class == MIXED;
        bisected.mixed_cells += next.class == MIXED;
        add_between(map, previous, next, false, sums);
        if (edges <= MOST_EDGES)
            add_between(map, previous, next, true, &bisected);
        previous = next;
    }
    /* Many edges mean stripes. There a probe must stand for its whole cell, or the stripes that none hit are lost. */
    if (edges <= MOST_EDGES)
        *sums = bisected;
}

/* In a process of many GiB, a small range gets one probe. There are many such ranges, or else they do not matter. */
static void read_one_probe(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    uint64_t first = start / page_bytes() + 1, last = end / page_bytes();
    struct probe probe = probe_at(map, first + hash_pair(first, 0) % (last - first - PROBE_PAGES));
    if (probe.class == ABSENT) { /* an unwritten block still has the pages of the allocator's headers */
        read_whole(map, start, first * page_bytes(), sums);
        read_whole(map, (end - 1) / page_bytes() * page_bytes(), end, sums);
    }
    for (size_t class = 0; class <= ABSENT; class ++)
        sums->bytes[class] += scale(end - start, probe.counts[class], PROBE_PAGES);
    sums->cell_bytes = end - start;
    sums->mixed_cells = probe.class == MIXED;
}

static uint64_t resident_bytes_of(const struct class_bytes *sums)
{
    uint64_t bytes = 0;
    for (size_t class = 0; class < ABSENT; class ++)
        bytes += sums->bytes[class];
    return bytes;
}

/* Reads the page tables that have something in them. */
static bool read_tables(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    for (uint64_t stop; start < end && !map->has_failed; start = stop) {
        if (!page_search_next_resident(map->fd, &start, end))
            return false;
        stop = min_u64(round_up(start + 1, READ_PAGES * page_bytes()), end);
        if (start < stop)
            read_whole(map, start, stop, sums);
    }
    return true;
}

/* Probes miss what is scattered thinly. Where the tables are too many to read, a part of each cell stands for it. */
static bool read_sparse(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    uint64_t stride = map->page_table_bytes / page_bytes() / MOST_TABLES + 1, cells = stride > 1 ? map->most_probes : 1;
    uint64_t width = (end - start) / cells, part = width / stride;
    struct class_bytes all = {0};
    for (uint64_t cell = 0; cell < cells; cell++) {
        uint64_t from = start + cell * width + hash_pair(cell, 0) % (width - part + 1);
        struct class_bytes found = {0};
        if (!read_tables(map, from, from + part, &found))
            return false;
        for (size_t class = 0; class < ABSENT; class ++)
            all.bytes[class] += found.bytes[class] * stride;
        all.mixed_cells += stride > 1 && resident_bytes_of(&found);
    }
    all.cell_bytes = stride == 1 ? 0 : all.mixed_cells ? resident_bytes_of(&all) / all.mixed_cells : width;
    *sums = all;
    return true;
}

/* Probes come first, since most such ranges are filled from one end. */
static void read_large(struct pagemap *map, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    bool is_sparse = map->resident_bytes && (end - start) / SPARSE_TIMES > map->resident_bytes;
    if (is_sparse && map->doubts_probes && read_sparse(map, start, end, sums))
        return;
    read_probes(map, start, end, sums);
    bool is_unhit = resident_bytes_of(sums) <= DENSE_PAGES * page_bytes();
    if (is_sparse && (sums->mixed_cells || is_unhit))
        read_sparse(map, start, end, sums);
}

bool pagemap_knows_zero_pages(const struct pagemap *map)
{
    uint64_t bytes = 0;
    return page_search_count_zeroes(map->fd, page_bytes(), 2 * page_bytes(), &bytes);
}

bool pagemap_lacks_exclusive_bit(void)
{
    volatile uint64_t own = 0; /* writing it makes its page ours alone */
    uint64_t entry = 0;
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    bool was_read =
        pread(fd, &entry, sizeof entry, (off_t)((uintptr_t)&own / page_bytes() * sizeof entry)) == sizeof entry;
    close(fd);
    return was_read && (entry & (PRESENT | EXCLUSIVE)) == PRESENT;
}

/* Without that bit every page looks shared. The range is taken to be like the regions that it lies in, unless it seems
 * to have more pages than they can have by now. Those are zero pages, which look shared on every kernel. */
static void split_as_regions(const struct sharing *sharing, uint64_t start, uint64_t end, struct class_bytes *sums)
{
    struct shared_region around = sharing_around(sharing, start, end);
    uint64_t *bytes = sums->bytes, written_bytes = around.private_bytes + around.shared_bytes;
    uint64_t seen_bytes = bytes[SHARED] + bytes[ORPHANED];
    uint64_t surplus_bytes = excess(seen_bytes, around.anonymous_bytes + seen_bytes / PROBING_ERROR_SHARE);
    bool has_zero_pages = surplus_bytes && surplus_bytes > sharing_gained_bytes(sharing);
    uint64_t shared_bytes = has_zero_pages ? seen_bytes : scale(seen_bytes, around.shared_bytes, written_bytes);
    bytes[PRIVATE] = seen_bytes - shared_bytes;
    bytes[ORPHANED] = scale(bytes[ORPHANED], shared_bytes, seen_bytes);
    bytes[SHARED] = shared_bytes - bytes[ORPHANED];
    bytes[FILE_PRIVATE] = scale(bytes[FILE_SHARED], around.private_bytes, written_bytes);
    bytes[FILE_SHARED] -= bytes[FILE_PRIVATE];
}

struct residency pagemap_measure(struct pagemap *map, uint64_t start, uint64_t end)
{
    struct class_bytes sums = {0};
    uint64_t zero_bytes = 0;
    if (start >= end)
        return (struct residency){0};
    uint64_t pages = (end - start) / page_bytes();
    if (pages > DENSE_PAGES && max_u64(pages, READ_PAGES) < map->spacing_pages / ONE_PROBE_SHARE)
        read_one_probe(map, start, end, &sums);
    else if (pages <= READ_PAGES || max_u64(map->spacing_pages, pages / map->most_probes) <= DENSE_PAGES)
        read_whole(map, start, end, &sums);
    else
        read_large(map, start, end, &sums);
    if (map->sharing)
        split_as_regions(map->sharing, start, end, &sums);
    uint64_t shared_bytes = sums.bytes[SHARED] + sums.bytes[ORPHANED];
    if (map->excludes_zero_pages && shared_bytes)
        page_search_count_zeroes(map->fd, start, end, &zero_bytes);
    return (struct residency){
        sums.bytes[PRIVATE],     excess(shared_bytes, zero_bytes),         sums.bytes[FILE_PRIVATE],
        sums.bytes[FILE_SHARED], excess(sums.bytes[ORPHANED], zero_bytes), sums.cell_bytes,
        sums.mixed_cells};
}

bool pagemap_is_resident(int fd, uint64_t address)
{
    uint64_t entry;
    return pread(fd, &entry, sizeof entry, (off_t)(address / page_bytes() * sizeof entry)) == sizeof entry &&
           (entry & PRESENT);
}
