/* A program may test for CUDA with a weak reference, which our export of the name must not satisfy.
 *
 * References that were bound before this library's constructor are unbound again. For libraries that come later, the
 * exports become indirect functions, which yield nothing while no real definition is loaded. They cannot be that from
 * the start: the dynamic linker complains of one whose library it has yet to relocate. */
#include "hooks/gpu/weak_references.h"

#include "hooks/elf/dynamic.h"
#include "hooks/elf/lookup.h"
#include "hooks/elf/next.h"
#include "hooks/gpu/routes.h"

/* Before glibc 2.34, programs test for libpthread in the same way. */
static bool may_be_undefined(const char *name)
{
    return gpu_function_named(name) || (!next.pthread_create && strcmp(name, "pthread_create") == 0);
}

static bool is_weak_reference(const struct dynamic_tables *tables, size_t index)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
           may_be_undefined(tables->names + symbol->st_name);
}

static bool has_weak_reference(const struct dynamic_tables *tables)
{
    /* Undefined symbols come before those in the GNU table. Where that is empty, it does not say how many they are. */
    bool is_counted = tables->gnu_hash ? tables->gnu_hash[1] > 1 : tables->classic_hash != NULL;
    size_t count = !is_counted ? 0 : tables->gnu_hash ? tables->gnu_hash[1] : tables->classic_hash[1];
    for (size_t index = 1; index < count; index++)
        if (is_weak_reference(tables, index))
            return true;
    return !is_counted;
}

static void clear_slot(const struct link_map *map, void **slot)
{
    struct object object;
    const ElfW(Phdr) *segment =
        object_at((uintptr_t)map->l_ld - 1, &object) ? object_segment_at(&object, PT_LOAD, (uintptr_t)slot) : NULL;
    if (!segment || !(segment->p_flags & PF_W))
        return;
    /* The dynamic linker has protected the pages of the relocated data, but for the last if that is not full. */
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot / page_size * page_size;
    bool is_protected = object_segment_at(&object, PT_GNU_RELRO, page + page_size - 1);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *slot = NULL;
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

static void unbind_weak_references(const struct link_map *map)
{
    struct dynamic_tables tables = dynamic_tables_of(map);
    if (!tables.symbols || !tables.names || !tables.relocations || !has_weak_reference(&tables))
        return;
    for (size_t i = 0; i < tables.relocation_count; i++) {
        size_t index = ELF64_R_SYM(tables.relocations[i].r_info);
        void **slot = (void **)(map->l_addr + tables.relocations[i].r_offset);
        if (index && is_weak_reference(&tables, index) && lookup_is_our_code(*slot) &&
            !objects_find_symbol_after_us(tables.names + tables.symbols[index].st_name))
            clear_slot(map, slot);
    }
}

static SLOW_PATH void *export_if_defined(size_t number)
{
    return objects_find_symbol_after_us(gpu_functions[number].name) ? gpu_export(&gpu_functions[number]) : NULL;
}

#define DEFINE_RESOLVER(name, interface, action)                                                                       \
    static void *resolve_##name(void)                                                                                  \
    {                                                                                                                  \
        return export_if_defined(GPU_FUNCTION_##name);                                                                 \
    }

#define MAKE_INDIRECT(name, interface, action) make_indirect(ours, tables, GPU_FUNCTION_##name, resolve_##name);

GPU_FUNCTIONS(DEFINE_RESOLVER)

static void make_indirect(const struct object *ours, const struct dynamic_tables *tables, size_t number,
                          void *(*resolver)(void))
{
    ElfW(Sym) *symbol = dynamic_find_version(tables, gpu_functions[number].name, NULL);
    if (symbol) {
        symbol->st_value = (uintptr_t)resolver - ours->bias;
        symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC);
    }
}

void gpu_make_exports_indirect(const struct object *ours, const struct dynamic_tables *tables)
{
    GPU_FUNCTIONS(MAKE_INDIRECT)
}

void gpu_unbind_weak_references(const struct object *ours)
{
    const struct link_map *map = ours->map;
    while (map->l_prev)
        map = map->l_prev;
    for (; map; map = map->l_next)
        if (map != ours->map)
            unbind_weak_references(map);
}
