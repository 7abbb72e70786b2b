#include "symbols/debug_info.h"

#include <dwarf.h>

#include "base/intern.h"
#include "symbols/demangle.h"

enum { MAX_NESTING = 128 };

struct search {
    uint64_t address;
    bool enters_functions; /* nested and outlined functions lie outside their parent's addresses */
    size_t count;
    Dwarf_Die functions[MAX_INLINED]; /* outermost first */
};

unit_index debug_info_index(Dwarf *dwarf)
{
    unit_index index = {0};
    Dwarf_Die unit;
    for (Dwarf_CU *cursor = NULL; dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t offset = 0; (offset = dwarf_ranges(&unit, offset, &base, &start, &end)) > 0;)
            if (start) /* the linker leaves discarded code at 0 */
                vector_push(&index, (struct unit_range){start, end, unit});
    }
    return index;
}

static bool is_scope_of_names(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static bool descend(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    if (depth > MAX_NESTING || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool is_code = is_function || tag == DW_TAG_lexical_block;
        if (is_code && dwarf_haspc(&child, search->address) > 0) {
            if (is_function && search->count < MAX_INLINED)
                search->functions[search->count++] = child;
            descend(search, &child, depth + 1);
            return true;
        }
        bool may_hold = search->enters_functions ? is_code || is_scope_of_names(tag)
                                                 : tag == DW_TAG_namespace || tag == DW_TAG_module;
        if (may_hold && !search->count && descend(search, &child, depth + 1))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static const char *name_of(Dwarf_Die *function)
{
    const char *linkage = text_of(function, DW_AT_linkage_name), *name = text_of(function, DW_AT_name);
    if (linkage && (starts_with(linkage, "_Z") || !name))
        return demangle(linkage);
    if (name && !starts_with(name, "operator"))
        name = intern_span(name, strcspn(name, "<"));
    return name && *name ? demangle(name) : NULL;
}

static const char *whole_path(Dwarf_Die *unit, const char *file)
{
    const char *folder = file && file[0] != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    return folder && !starts_with(file, folder) ? intern_format("%s/%s", folder, file) : intern_nonempty(file);
}

static struct location caller_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    size_t count, index = number_of(inlined, DW_AT_call_file);
    const char *file =
        dwarf_getsrcfiles(unit, &files, &count) == 0 && index < count ? dwarf_filesrc(files, index, NULL, NULL) : NULL;
    uint64_t line = number_of(inlined, DW_AT_call_line);
    return (struct location){NULL, whole_path(unit, file), line <= INT32_MAX ? line : 0}; /* Julia writes -1 for none */
}

size_t debug_info_locate(const unit_index *index, uint64_t address, struct location locations[MAX_INLINED])
{
    const struct unit_range *found = NULL;
    FOR_EACH (range, index)
        if (!found && range->start <= address && address < range->end)
            found = range;
    if (!found)
        return 0;
    Dwarf_Die unit = found->unit;
    struct search search = {.address = address};
    if (!descend(&search, &unit, 0)) {
        search.enters_functions = true;
        descend(&search, &unit, 0);
    }
    int number = 0;
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    dwarf_lineno(line, &number);
    locations[0] =
        (struct location){NULL, whole_path(&unit, dwarf_linesrc(line, NULL, NULL)), number > 0 ? (uint64_t)number : 0};
    for (size_t level = 0; level < search.count; level++) {
        Dwarf_Die *function = &search.functions[search.count - 1 - level];
        locations[level].function = name_of(function);
        if (level + 1 < search.count)
            locations[level + 1] = caller_of(&unit, function);
    }
    return max_u64(search.count, 1);
}
