/* What the names in Julia's debug information say. Results are interned. */
#pragma once

#include "memtrace/base.h"

/* A function's name as the user wrote it. */
const char *julia_function_name(const char *name);

/* "Base/array.jl" or "CSV/file.jl"; NULL for a file of the user's. */
const char *julia_library_file(const char *path);

/* The name of the installed package that the file is in; NULL also for Julia's own. */
const char *julia_package_of(const char *path);

/* Whether it is the file of julia -e, or of the prompt. */
bool julia_is_typed_in(const char *path);
