/* Files, lines and inlined calls from a module's DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "trace/catalog.h"

enum { MAX_INLINED = 32 };

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

/* Not every compiler writes an index of addresses, so this is made from the units themselves. */
typedef VECTOR(struct unit_range) unit_index;

unit_index debug_info_index(Dwarf *dwarf);

/* Fills in the levels at an address, innermost first, and returns how many there are. */
size_t debug_info_locate(const unit_index *index, uint64_t address, struct location locations[MAX_INLINED]);
