/* The tables in a loaded object's dynamic section. */
#pragma once

#include <link.h>

#include "hooks/base/hooks.h"

/* What an object lacks is NULL. */
struct dynamic_tables {
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *classic_hash;
    const uint16_t *versions;
    const ElfW(Verdef) * version_names;
    const ElfW(Rela) * relocations;
    size_t relocation_count;
};

struct dynamic_tables dynamic_tables_of(const struct link_map *map);

/* The default version of a symbol that the object defines, or NULL. */
const ElfW(Sym) * dynamic_find_symbol(const struct link_map *map, const char *name);

/* What a reference to that version binds to in the object: that version, or a definition that has none; or NULL. */
ElfW(Sym) * dynamic_find_version(const struct dynamic_tables *tables, const char *name, const char *version);

/* Makes a symbol undefined. */
static inline void dynamic_withdraw(ElfW(Sym) * symbol)
{
    *symbol = (ElfW(Sym)){.st_name = symbol->st_name, .st_info = symbol->st_info};
}

/* Of an object that has a GNU hash table. */
uint32_t dynamic_count_symbols(const struct dynamic_tables *tables);
