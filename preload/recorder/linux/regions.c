#include "recorder/linux/regions.h"

#include <sys/sysmacros.h>

#include "memtrace/ring.h"
#include "recorder/linux/elf_file.h"
#include "recorder/linux/procfs.h"

#define ARENA_BYTES (64 * MIB)         /* glibc's HEAP_MAX_SIZE */
#define LARGEST_GUARD_BYTES (64 * KIB) /* a thread stack's guard is one page, of any size */
#define SMALL_BSS_BYTES (256 * KIB)    /* up to here, it is not worth opening the file to see where the bss ends */

struct parser {
    struct region_list *list;
    uint64_t module_inode, module_start; /* of the run of regions that map one file */
    bool module_has_code;
};

static uint32_t add_text(struct region_list *list, const char *text)
{
    size_t start = list->text.count, size = strlen(text) + 1;
    list->text.items = vector_reserve(list->text.items, &list->text.capacity, start + size, 1);
    memcpy(list->text.items + start, text, size);
    list->text.count += size;
    return (uint32_t)start;
}

static struct region *neighbour_below(const struct region_list *list, const struct region *region)
{
    struct region *last = list->regions.count ? &list->regions.items[list->regions.count - 1] : NULL;
    return last && last->end == region->start ? last : NULL;
}

/* A module's relocated data, data and bss become one region, which takes one read to measure. */
static void add_region(struct region_list *list, const struct region *region)
{
    struct region *below = neighbour_below(list, region);
    if (region->use == REGION_STATIC && below && below->use == REGION_STATIC && below->inode == region->inode &&
        below->module_start == region->module_start) {
        below->end = region->end;
        memcpy(below->access, region->access, sizeof below->access);
    } else {
        vector_push(&list->regions, *region);
    }
}

static void classify_file(struct parser *parser, struct region *region, const char *path)
{
    if (region->inode != parser->module_inode || (region->offset == 0 && region->access[1] != 'w'))
        *parser = (struct parser){parser->list, region->inode, region->start, false};
    parser->module_has_code |= region->access[2] == 'x';
    if (region->access[3] == 's') {
        region->use = starts_with(path, "/memfd:" RING_FILE_NAME) ? REGION_RING : REGION_SHARED;
    } else if (region->access[1] == 'w') {
        region->use = parser->module_has_code ? REGION_STATIC : REGION_PRIVATE_FILE;
        region->module_start = parser->module_start;
    } else if (region->access[2] != 'x') {
        return;
    }
    region->path = add_text(parser->list, path);
    /* Relocated data is written, and then made read-only. */
    struct region *below = neighbour_below(parser->list, region);
    if (region->use == REGION_STATIC && below && below->inode == region->inode && starts_with(below->access, "r--"))
        *below = (struct region){.start = below->start,
                                 .end = below->end,
                                 .inode = below->inode,
                                 .offset = below->offset,
                                 .device = below->device,
                                 .use = REGION_STATIC,
                                 .path = region->path,
                                 .module_start = region->module_start,
                                 .access = "r--"};
}

/* The bss follows the data as an anonymous region, into which the kernel may have merged the next mapping. Splits it
 * off, and returns whether anything is left. */
static bool split_off_bss(struct region_list *list, struct region *region, const struct region *data)
{
    struct region bss = *data;
    bss.start = region->start;
    bss.end = region->end;
    if (region->end - region->start > SMALL_BSS_BYTES) {
        uint64_t size = elf_layout_of(&list->layouts, list->pid, region_path(list, data), data->inode)->size;
        bss.end = size ? clamp_u64(data->module_start + size, region->start, region->end) : region->end;
    }
    if (bss.end > bss.start)
        add_region(list, &bss);
    region->start = bss.end;
    return region->start < region->end;
}

static enum region_use anonymous_use(const struct region *below, const char *name)
{
    bool has_guard =
        below && !below->inode && below->access[0] == '-' && below->end - below->start <= LARGEST_GUARD_BYTES;
    if (strcmp(name, "[heap]") == 0)
        return REGION_HEAP;
    if (starts_with(name, "[stack") || has_guard)
        return REGION_STACK;
    return name[0] == '[' && !starts_with(name, "[anon") ? REGION_IGNORED : REGION_ANONYMOUS;
}

/* A thread arena starts at a multiple of its size, and what it has not grown into yet has no access. Advice on a block,
 * as NumPy gives for huge pages, cuts the rest into several regions. */
static void recognise_arena(struct region_list *list, const struct region *reserve)
{
    uint64_t start = reserve->start, arena_start = reserve->end - ARENA_BYTES;
    size_t first = list->regions.count;
    for (; first && start > arena_start && list->regions.items[first - 1].end == start &&
           list->regions.items[first - 1].use == REGION_ANONYMOUS;
         first--)
        start = list->regions.items[first - 1].start;
    for (; start == arena_start && start % ARENA_BYTES == 0 && first < list->regions.count; first++)
        list->regions.items[first].use = REGION_HEAP;
}

/* Moves past the digits and the character after them. strtoull would take a tenth of a snapshot's time. */
static uint64_t take_number(char **text, unsigned base)
{
    uint64_t value = 0;
    char *at = *text;
    for (; (*at >= '0' && *at <= '9') || (base == 16 && *at >= 'a' && *at <= 'f'); at++)
        value = value * base + (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    *text = at + (*at != '\0');
    return value;
}

static void parse_line(char *line, void *context)
{
    struct parser *parser = context;
    struct region region = {.start = take_number(&line, 16)};
    region.end = take_number(&line, 16);
    if (region.end <= region.start || strnlen(line, sizeof region.access + 1) <= sizeof region.access)
        return;
    memcpy(region.access, line, sizeof region.access);
    line += sizeof region.access + 1;
    region.offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16), minor = (unsigned)take_number(&line, 16);
    region.device = makedev(major, minor);
    region.inode = take_number(&line, 10);
    const char *name = line + strspn(line, " ");

    struct region *below = neighbour_below(parser->list, &region);
    if (region.device) {
        classify_file(parser, &region, name);
    } else if (region.access[0] == '-') {
        recognise_arena(parser->list, &region);
    } else {
        region.use = anonymous_use(below, name);
        if (region.use == REGION_ANONYMOUS && below && below->use == REGION_STATIC &&
            !split_off_bss(parser->list, &region, below))
            return;
    }
    add_region(parser->list, &region);
}

struct region_list regions_new(void)
{
    return (struct region_list){.layouts = TABLE_OF(struct elf_layout)};
}

void regions_free(struct region_list *list)
{
    vector_free(&list->regions);
    vector_free(&list->text);
    elf_layouts_free(&list->layouts);
}

bool regions_read(struct region_list *list, pid_t pid, int maps_fd)
{
    list->pid = pid;
    list->regions.count = list->text.count = 0;
    add_text(list, "");
    return for_each_line(maps_fd, parse_line, &(struct parser){.list = list}) && list->regions.count;
}

struct region *regions_find(const struct region_list *list, uint64_t address)
{
    size_t low = 0, high = list->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->regions.count && list->regions.items[low].start <= address ? &list->regions.items[low] : NULL;
}
