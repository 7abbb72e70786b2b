/* The ways into a GPU function. A program that is linked to one reaches our export of its name. One that looks it up,
 * with dlsym or cuGetProcAddress, is given a wrapper of what the lookup found. */
#pragma once

#include "hooks/gpu/functions.h"

/* Our export of this function. */
void *gpu_export(const struct gpu_function *function);

/* What to hand out in place of `real`, which may be NULL. */
void *gpu_wrap(const struct gpu_function *function, void *real);

/* A library has been unloaded, so that the definitions behind the exports have to be found anew. */
void gpu_forget_definitions(void);
