#include "hooks/elf/objects.h"

#include <sys/auxv.h>

enum { MAX_OBJECTS = 8192 }; /* more than any job loads; it ends a search of a list that changes meanwhile */

extern INTERNAL const ElfW(Ehdr) __ehdr_start; /* NOLINT(bugprone-reserved-identifier): the linker's name */

/* The result of glibc's _dl_find_object, which came with 2.35, and room for what follows in it. */
struct found_object {
    unsigned long long flags;
    void *start, *end;
    struct link_map *map;
    unsigned long long rest[12];
};

static int (*find_object)(void *, struct found_object *);

static const ElfW(Phdr) * find_segment(const ElfW(Phdr) * segments, size_t count, ElfW(Word) type)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == type)
            return &segments[i];
    return NULL;
}

/* The head of the list that debuggers read. It is ready before any code of ours runs, in glibc and in musl. */
static const struct link_map *first_map(void)
{
    static _Atomic(const struct link_map *) first;
    if (first)
        return first;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    const ElfW(Phdr) *self = find_segment(segments, count, PT_PHDR),
                     *dynamic = find_segment(segments, count, PT_DYNAMIC);
    if (self && dynamic) {
        uintptr_t bias = (uintptr_t)segments - self->p_vaddr;
        for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(bias + dynamic->p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
                first = ((const struct r_debug *)entry->d_un.d_ptr)->r_map;
    }
    /* A shared object that runs as a program has no DT_DEBUG. */
    extern struct r_debug glibc_debug __asm__("_r_debug") __attribute__((weak));
    if (!first && &glibc_debug)
        first = glibc_debug.r_map;
    return first;
}

static const struct link_map *our_map(void)
{
    const struct link_map *map = first_map();
    while (map && map->l_addr != (uintptr_t)&__ehdr_start)
        map = map->l_next;
    return map;
}

const char *objects_our_path(void)
{
    const struct link_map *map = our_map();
    return map ? map->l_name : "";
}

static bool describe(const struct link_map *map, struct object *object)
{
    *object = (struct object){.map = map, .bias = map->l_addr, .start = UINTPTR_MAX};
    if (map == first_map()) {
        object->segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
        object->segment_count = getauxval(AT_PHNUM);
    } else {
        const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)map->l_addr;
        bool is_ours = header == &__ehdr_start;
        if ((!is_ours && !is_readable(map->l_addr)) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
            return false;
        object->segments = (const ElfW(Phdr) *)(map->l_addr + header->e_phoff);
        object->segment_count = header->e_phnum;
        if (!is_ours && !is_readable((uintptr_t)(object->segments + object->segment_count) - 1))
            return false;
    }
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD) {
            object->start = min_u64(object->start, object->bias + segment->p_vaddr);
            object->end = max_u64(object->end, object->bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    return true;
}

/* Another thread may be unloading an object, so each link is checked, and only the object that holds the address is
 * touched: code lies between an object's base and its dynamic section. */
static const struct link_map *search_maps(uintptr_t address)
{
    const struct link_map *map = first_map(), *best = NULL;
    for (unsigned seen = 0; seen < MAX_OBJECTS && is_readable((uintptr_t)map); seen++, map = map->l_next)
        if (map->l_addr <= address && address < (uintptr_t)map->l_ld && (!best || map->l_addr > best->l_addr))
            best = map;
    return best;
}

static const struct link_map *map_at(uintptr_t address)
{
    struct found_object found;
    if (!find_object)
        return search_maps(address);
    return find_object((void *)address, &found) == 0 ? found.map : NULL;
}

bool object_is_loaded(const struct object *object)
{
    return map_at(object->start) == object->map;
}

bool object_at(uintptr_t address, struct object *object)
{
    const struct link_map *map = map_at(address);
    return map && describe(map, object) && address >= object->start && address < object->end;
}

uintptr_t object_segment(const struct object *object, ElfW(Word) type)
{
    const ElfW(Phdr) *segment = find_segment(object->segments, object->segment_count, type);
    return segment ? object->bias + segment->p_vaddr : 0;
}

const ElfW(Phdr) * object_segment_at(const struct object *object, ElfW(Word) type, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = object->segments; segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == type && address - object->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

size_t object_build_id(const struct object *object, const unsigned char **id)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        uintptr_t at = object->bias + segment->p_vaddr, end = at + segment->p_memsz;
        uint64_t alignment = segment->p_align == 8 ? 8 : 4;
        if (segment->p_type != PT_NOTE || !is_readable(at) || !is_readable(end - 1))
            continue;
        while (at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            uintptr_t content = round_up(at + sizeof *note + note->n_namesz, alignment);
            at = round_up(content + note->n_descsz, alignment);
            if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
                memcmp(note + 1, "GNU", 4) == 0) {
                *id = (const unsigned char *)content;
                return note->n_descsz;
            }
        }
    }
    return 0;
}

static uintptr_t address_of(const struct link_map *map, const ElfW(Sym) * symbol)
{
    uintptr_t address = symbol ? map->l_addr + symbol->st_value : 0;
    if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) /* as some builds of tcmalloc have sized delete */
        return ((uintptr_t(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

static uintptr_t symbol_address(const struct link_map *map, const char *name, size_t *size)
{
    const ElfW(Sym) *symbol = dynamic_find_symbol(map, name);
    if (symbol && size)
        *size = symbol->st_size;
    return address_of(map, symbol);
}

uintptr_t object_symbol(const struct object *object, const char *name, size_t *size)
{
    return symbol_address(object->map, name, size);
}

struct later_objects objects_after_us(void)
{
    const struct link_map *ours = our_map(), *first = ours ? ours->l_next : NULL;
    return (struct later_objects){first, first ? dynamic_tables_of(first) : (struct dynamic_tables){0}};
}

uintptr_t objects_find_version(const struct later_objects *later, const char *name, const char *version)
{
    const struct link_map *map = later->first;
    uintptr_t address = map ? address_of(map, dynamic_find_version(&later->tables, name, version)) : 0;
    while (!address && map && (map = map->l_next)) {
        struct dynamic_tables tables = dynamic_tables_of(map);
        address = address_of(map, dynamic_find_version(&tables, name, version));
    }
    return address;
}

uintptr_t objects_find_symbol_after_us(const char *name)
{
    struct later_objects later = objects_after_us();
    return objects_find_version(&later, name, NULL);
}

uintptr_t object_variable(const struct object *object, const char *name)
{
    const struct link_map *program = first_map();
    uintptr_t copy = program ? symbol_address(program, name, NULL) : 0;
    return copy ? copy : object_symbol(object, name, NULL);
}

bool objects_is_defined_before_us(const char *name)
{
    for (const struct link_map *map = first_map(), *ours = our_map(); map && map != ours; map = map->l_next)
        if (dynamic_find_symbol(map, name))
            return true;
    return false;
}

uintptr_t objects_find_libc_symbol(const char *name)
{
    for (const struct link_map *map = first_map(); map; map = map->l_next) {
        bool is_libc = dynamic_find_symbol(map, "__libc_start_main") || starts_with(base_name(map->l_name), "libdl");
        uintptr_t address = is_libc ? symbol_address(map, name, NULL) : 0;
        if (address)
            return address;
    }
    return objects_find_symbol_after_us(name);
}

bool objects_describe_us(struct object *ours)
{
    const struct link_map *map = our_map();
    return map && describe(map, ours);
}

void objects_prepare(void)
{
    find_object = (__typeof__(find_object))objects_find_symbol_after_us("_dl_find_object");
}
