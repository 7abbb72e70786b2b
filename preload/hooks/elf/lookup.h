/* What our exports hide. These call the dynamic linker, so they are for hooks that the C library itself never calls. */
#pragma once

#include "hooks/elf/objects.h"

bool lookup_is_our_code(const void *address);

/* The object that holds this code if it comes after this library in the order of search, else NULL. */
const struct link_map *lookup_object_after_us(const void *code);

/* The C library's dlsym with this library as its caller, which a tail call would lose. */
void *lookup_from_here(void *handle, const char *name);

/* A library that was opened with RTLD_LOCAL also sees itself and what it depends on. */
void *lookup_in_dependencies(const char *name, const void *caller);

/* The definition that a call from `caller` would have reached if this library did not export the name; or NULL. */
void *lookup_hidden_definition(const char *name, const void *caller);

/* Clears dlerror's message, and says whether there was one. */
bool lookup_take_error(void);

/* Leaves dlerror the message for a missing symbol, which a failed RTLD_NEXT does not do before glibc 2.24. */
void lookup_fail(const char *name);
