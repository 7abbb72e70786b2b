#include "recorder/writers/unwinder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

#if __has_include(<libunwind.h>)
#include <libunwind.h>
#endif

#ifdef UNW_VERSION_MAJOR /* LLVM's header of the same name has no remote interface */

#ifdef __aarch64__
#define LIBRARY "libunwind-aarch64.so.8"
#else
#define LIBRARY "libunwind-x86_64.so.8"
#endif

#define QUOTE(name) #name
#define SYMBOL_OF(function) QUOTE(function)
#define FIND(library, function) ((__typeof__(function) *)dlsym(library, SYMBOL_OF(function)))

enum { MOST_FRAMES = 64 }; /* more seldom fit into a sample */

/* Exported for those who keep their own tables, as perf does, but in no header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

struct unwinder {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_destroy_addr_space) *destroy_addr_space;
    __typeof__(unw_set_caching_policy) *set_caching_policy;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    __typeof__(UNW_OBJ(dwarf_search_unwind_table)) *search_unwind_table;
    struct code_files files;
};

struct walk {
    struct unwinder *unwinder;
    const struct fault *fault;
    const struct fault_stack *stack;
    struct code code; /* of the frame that is being left */
    bool has_failed;  /* libunwind goes on by guessing */
};

struct unwinder *unwinder_load(const char **reason)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    *reason = LIBRARY " is not installed";
    if (!library)
        return NULL;
    struct unwinder *unwinder = allocate_zeroed(1, sizeof *unwinder);
    if ((unwinder->create_addr_space = FIND(library, unw_create_addr_space)) &&
        (unwinder->destroy_addr_space = FIND(library, unw_destroy_addr_space)) &&
        (unwinder->set_caching_policy = FIND(library, unw_set_caching_policy)) &&
        (unwinder->init_remote = FIND(library, unw_init_remote)) && (unwinder->step = FIND(library, unw_step)) &&
        (unwinder->get_reg = FIND(library, unw_get_reg)) &&
        (unwinder->search_unwind_table = FIND(library, UNW_OBJ(dwarf_search_unwind_table))))
        return unwinder;
    free(unwinder);
    *reason = LIBRARY " lacks a function";
    return NULL;
}

static int fail(struct walk *walk)
{
    walk->has_failed = true;
    return -UNW_ESTOPUNWIND;
}

/* .eh_frame_hdr, as every linker writes it. */
struct frame_index {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    uint32_t pointer, count;
};

static int find_rules(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info, int needs_rules, void *context)
{
    enum { UDATA4 = 0x03, SDATA4 = 0x0b, SIZE_BITS = 0x07, FROM_INDEX = 0x30, ENTRY_BYTES = 8 };
    struct walk *walk = context;
    const struct code *code = &walk->code;
    uint64_t start = code->load_address + code->file->frame_index;
    struct frame_index index;
    if (!code->file->frame_index || !code_read(&walk->unwinder->files, code, start, &index, sizeof index) ||
        index.version != 1 || (index.pointer_encoding & SIZE_BITS) != UDATA4 || index.count_encoding != UDATA4 ||
        index.table_encoding != (FROM_INDEX | SDATA4) || address < code->start || address >= code->end)
        return fail(walk);
    unw_dyn_info_t table = {.start_ip = code->start,
                            .end_ip = code->end,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = start,
                                      .table_data = start + sizeof index,
                                      .table_len = (uint64_t)index.count * ENTRY_BYTES / sizeof(unw_word_t)}};
    return walk->unwinder->search_unwind_table(space, address, &table, info, needs_rules, walk) < 0 ? fail(walk) : 0;
}

static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes, void *context)
{
    (void)space;
    struct walk *walk = context;
    uint64_t offset = address - walk->fault->registers[REGISTER_SP];
    if (writes)
        return fail(walk);
    if (offset >= walk->stack->size_bytes || walk->stack->size_bytes - offset < sizeof *value)
        return code_read(&walk->unwinder->files, &walk->code, address, value, sizeof *value) ? 0 : fail(walk);
    memcpy(value, walk->stack->bytes + offset, sizeof *value);
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int writes, void *context)
{
    (void)space;
    struct walk *walk = context;
    if (writes || number < 0 || number >= SAMPLED_REGISTERS)
        return fail(walk);
#ifndef __aarch64__ /* from DWARF's order to the kernel's */
    static const uint8_t places[SAMPLED_REGISTERS] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
    number = places[number];
#endif
    *value = walk->fault->registers[number];
    return 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the types are libunwind's */
static int read_no_float(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int writes, void *context)
{
    (void)space, (void)number, (void)value, (void)writes;
    return fail(context);
}

static int find_no_generated_code(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}
/* NOLINTEND(readability-non-const-parameter) */

static void release_nothing(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

static unw_addr_space_t new_address_space(const struct unwinder *unwinder)
{
    struct {
        unw_accessors_t known;
        void *of_later_versions[8]; /* the library copies as many as it knows */
    } accessors = {.known = {.find_proc_info = find_rules,
                             .put_unwind_info = release_nothing,
                             .get_dyn_info_list_addr = find_no_generated_code,
                             .access_mem = read_word,
                             .access_reg = read_register,
                             .access_fpreg = read_no_float}};
    unw_addr_space_t space = unwinder->create_addr_space(&accessors.known, 0);
    if (space)
        unwinder->set_caching_policy(space, UNW_CACHE_GLOBAL);
    return space;
}

static void forget_rules(const struct unwinder *unwinder, struct code_map *map)
{
    if (map->address_space)
        unwinder->destroy_addr_space(map->address_space);
    map->address_space = NULL;
}

void code_map_free(struct unwinder *unwinder, struct code_map *map)
{
    forget_rules(unwinder, map);
    regions_free(&map->regions);
}

void code_map_read(struct unwinder *unwinder, struct code_map *map)
{
    map->read_ns = now_ns();
    struct region_list fresh = {.layouts = map->regions.layouts};
    int fd = open_process_file(map->pid, "maps", O_RDONLY);
    if (fd < 0)
        return;
    char byte; /* the list of a process that dies meanwhile just ends, and is empty when it is read again */
    bool is_whole = regions_read(&fresh, map->pid, fd) && pread(fd, &byte, 1, 0) == 1;
    close(fd);
    map->regions.layouts = fresh.layouts;
    struct region_list *unused = is_whole ? &map->regions : &fresh;
    vector_free(&unused->regions);
    vector_free(&unused->text);
    if (!is_whole)
        return;
    map->regions = fresh;
    uint64_t hash = 0;
    FOR_EACH (region, &fresh.regions)
        if (region->access[2] == 'x' && region->inode)
            hash = hash_add(hash_add(hash, region->start), region->inode);
    if (hash != map->code_hash)
        forget_rules(unwinder, map);
    map->code_hash = hash;
}

struct found_stack {
    struct stack_frame frames[MOST_FRAMES];
    size_t count;
    bool is_whole, has_unmapped_code;
};

static void walk_frames(struct walk *walk, struct code_map *map, struct sites *sites, struct found_stack *found)
{
    struct unwinder *unwinder = walk->unwinder;
    unw_cursor_t cursor;
    *found = (struct found_stack){0};
    walk->has_failed = false;
    if (!map->address_space)
        map->address_space = new_address_space(unwinder);
    if (!map->address_space || unwinder->init_remote(&cursor, map->address_space, walk) < 0)
        return;
    unw_word_t address = walk->fault->registers[REGISTER_IP];
    for (size_t depth = 0; depth < MOST_FRAMES; depth++) {
        struct code *code = &walk->code;
        *code = code_at(&unwinder->files, map->pid, &map->regions, address);
        if (!code->file) {
            const struct region *region = regions_find(&map->regions, address);
            found->has_unmapped_code = !region || region->access[2] != 'x';
            found->frames[found->count++] = (struct stack_frame){0};
            return;
        }
        if (!starts_with(base_name(code->path), "libmemtrace.so"))
            found->frames[found->count++] =
                (struct stack_frame){sites_module(sites, code->path, code->file->build_id, code->load_address),
                                     address - code->load_address};
        int result = unwinder->step(&cursor);
        found->is_whole = result == 0 && !walk->has_failed;
        if (result <= 0 || walk->has_failed || unwinder->get_reg(&cursor, UNW_REG_IP, &address) < 0)
            return;
        address--; /* within the call */
    }
}

uint32_t unwinder_stack(struct unwinder *unwinder, struct code_map *map, struct sites *sites, const struct fault *fault,
                        const struct fault_stack *stack)
{
    struct walk walk = {.unwinder = unwinder, .fault = fault, .stack = stack};
    struct found_stack found;
    walk_frames(&walk, map, sites, &found);
    if (found.has_unmapped_code && fault->time_ns > map->read_ns) {
        code_map_read(unwinder, map);
        walk_frames(&walk, map, sites, &found);
    }
    return found.count ? sites_stack(sites, found.frames, found.count, !found.is_whole) : 0;
}

void unwinder_close_files(struct unwinder *unwinder)
{
    code_files_close(&unwinder->files);
}

#else

struct unwinder *unwinder_load(const char **reason)
{
    *reason = "memtrace was built without libunwind";
    return NULL;
}

/* Without an unwinder, none of these is called. */
void code_map_read(struct unwinder *unwinder, struct code_map *map)
{
    (void)unwinder, (void)map;
}

void code_map_free(struct unwinder *unwinder, struct code_map *map)
{
    (void)unwinder, (void)map;
}

uint32_t unwinder_stack(struct unwinder *unwinder, struct code_map *map, struct sites *sites, const struct fault *fault,
                        const struct fault_stack *stack)
{
    (void)unwinder, (void)map, (void)sites, (void)fault, (void)stack;
    return 0;
}

void unwinder_close_files(struct unwinder *unwinder)
{
    (void)unwinder;
}

#endif
