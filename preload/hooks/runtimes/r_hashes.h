/* The hashes of memtrace/r_calls.h, from R's objects. Only R's thread may call these. */
#pragma once

#include "hooks/runtimes/r_objects.h"

/* The f of f(x), pkg::f(x) and object$f(x); or NULL. */
r_value r_callee_of(r_value call);

/* 0 for a call that has no name. */
uint64_t r_hash_of_call(r_value call, bool is_indirect);

/* Of a closure or a statement; 0 for one that is too large. */
uint64_t r_hash_of_scope(r_value scope);
