/* Keeps our exports of GPU functions from making a program believe that CUDA or HIP is there. */
#pragma once

#include "hooks/elf/objects.h"

/* Takes back the weak references that the loaded objects have bound to an export with no real definition behind it. */
void gpu_unbind_weak_references(const struct object *ours);

/* Edits our exports of GPU functions, so that later references are not bound in that way. */
void gpu_make_exports_indirect(const struct object *ours, const struct dynamic_tables *tables);
