#include "hooks/elf/dynamic.h"

enum { VERSION_HIDDEN = 0x8000 };

struct dynamic_tables dynamic_tables_of(const struct link_map *map)
{
    struct dynamic_tables tables = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag; entry++) {
        /* glibc relocates most dynamic sections in place; musl relocates none. Old kernels link the vDSO at the top of
         * the address space. */
        bool is_offset = entry->d_un.d_ptr < map->l_addr || (intptr_t)entry->d_un.d_ptr < 0;
        void *address = (void *)(entry->d_un.d_ptr + (is_offset ? map->l_addr : 0));
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.classic_hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
        else if (entry->d_tag == DT_VERDEF)
            tables.version_names = address;
        else if (entry->d_tag == DT_RELA)
            tables.relocations = address;
        else if (entry->d_tag == DT_RELASZ)
            tables.relocation_count = entry->d_un.d_val / sizeof(ElfW(Rela));
    }
    return tables;
}

static const char *version_name(const struct dynamic_tables *tables, unsigned number)
{
    for (const char *at = (const char *)tables->version_names; at;) {
        const ElfW(Verdef) *entry = (const void *)at;
        if (entry->vd_ndx == number)
            return tables->names + ((const ElfW(Verdaux) *)(const void *)(at + entry->vd_aux))->vda_name;
        at = entry->vd_next ? at + entry->vd_next : NULL;
    }
    return "";
}

/* Without a `version`, the default one is meant. */
static bool defines(const struct dynamic_tables *tables, uint32_t index, const char *name, const char *version)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || !is_same_name(tables->names + symbol->st_name, name))
        return false;
    unsigned entry = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL,
             number = entry & ~(unsigned)VERSION_HIDDEN;
    return version && number > VER_NDX_GLOBAL ? is_same_name(version_name(tables, number), version) : entry == number;
}

/* The GNU table is four words (buckets, first symbol, filter words, filter shift), the filter, buckets and chains. */
static const uint32_t *gnu_buckets(const uint32_t *table)
{
    return table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
}

static uint32_t gnu_chain(const uint32_t *table, uint32_t index)
{
    return (gnu_buckets(table) + table[0])[index - table[1]];
}

ElfW(Sym) * dynamic_find_version(const struct dynamic_tables *tables, const char *name, const char *version)
{
    if (!tables->symbols || !tables->names)
        return NULL;
    if (!tables->gnu_hash) {
        for (uint32_t index = 1; tables->classic_hash && index < tables->classic_hash[1]; index++)
            if (defines(tables, index, name, version))
                return &tables->symbols[index];
        return NULL;
    }
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = tables->gnu_hash[0] ? gnu_buckets(tables->gnu_hash)[hash % tables->gnu_hash[0]] : 0; index;
         index++) {
        uint32_t chain = gnu_chain(tables->gnu_hash, index);
        if ((chain | 1) == (hash | 1) && defines(tables, index, name, version))
            return &tables->symbols[index];
        if (chain & 1)
            break;
    }
    return NULL;
}

const ElfW(Sym) * dynamic_find_symbol(const struct link_map *map, const char *name)
{
    struct dynamic_tables tables = dynamic_tables_of(map);
    return dynamic_find_version(&tables, name, NULL);
}

/* The symbols that a GNU table finds lie at the end, and the last chain ends with the last of them. */
uint32_t dynamic_count_symbols(const struct dynamic_tables *tables)
{
    const uint32_t *table = tables->gnu_hash;
    uint32_t last = 0;
    for (uint32_t bucket = 0; bucket < table[0]; bucket++)
        last = (uint32_t)max_u64(last, gnu_buckets(table)[bucket]);
    while (last && !(gnu_chain(table, last) & 1))
        last++;
    return last + 1;
}
