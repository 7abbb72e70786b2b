/* The ELF objects loaded in this process, read without the dynamic linker's locks.
 *
 * dl_iterate_phdr, dladdr and dlsym all take one. Inside malloc that deadlocks a child of fork, and any program whose
 * dl_iterate_phdr callback waits for the allocating thread.
 */
#pragma once

#include <link.h>

#include "hooks/elf/dynamic.h"

struct object {
    const struct link_map *map;
    uintptr_t bias; /* the run-time address less the address in the file */
    uintptr_t start, end;
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

/* Finds the object that holds this code, which the caller must know to stay loaded. */
bool object_at(uintptr_t address, struct object *object);

/* Whether an object that object_at once gave is still there. Touches none of its pages. */
bool object_is_loaded(const struct object *object);

/* The address of the first segment of this type, or 0. */
uintptr_t object_segment(const struct object *object, ElfW(Word) type);

/* The segment of this type that holds the address, or NULL. */
const ElfW(Phdr) * object_segment_at(const struct object *object, ElfW(Word) type, uintptr_t address);

/* The default version of a symbol that the object exports, or 0. `size` may be NULL. */
uintptr_t object_symbol(const struct object *object, const char *name, size_t *size);

/* The same for a variable, of which the program may have a copy that the object is then bound to. */
uintptr_t object_variable(const struct object *object, const char *name);

/* Returns the build id's length, 0 if there is none. */
size_t object_build_id(const struct object *object, const unsigned char **id);

/* The first definition in an object that was loaded after this library, in any scope; or 0. */
uintptr_t objects_find_symbol_after_us(const char *name);

/* For many lookups in a row. The first object is the C library in most short commands, and is read once. */
struct later_objects {
    const struct link_map *first;
    struct dynamic_tables tables;
};

struct later_objects objects_after_us(void);

/* The first definition among them for a reference to one version; NULL stands for the default. dlsym cannot stand in
 * for it: before glibc 2.36, RTLD_NEXT gives the oldest version. Nor can dlvsym, which passes over the hooks of other
 * libraries, as those have none. */
uintptr_t objects_find_version(const struct later_objects *later, const char *name, const char *version);

/* Whether the program, or a library ahead of this one, defines the name and so hides our hook. */
bool objects_is_defined_before_us(const char *name);

/* The C library's own definition, whoever else defines the name; or 0. */
uintptr_t objects_find_libc_symbol(const char *name);

bool objects_describe_us(struct object *ours);

/* This library's own path, as the dynamic linker has it. */
const char *objects_our_path(void);

/* Looks up what makes object_at faster. */
void objects_prepare(void);
