/* What the user's line called, in the words that the user would use: numpy.concatenate, std::vector::resize. */
#pragma once

#include "symbols/stacks.h"

/* An interned name, or NULL if the lead frame allocated by itself. */
const char *library_call(const struct stack *stack);

/* Differs for stacks whose lead frames called different functions. It reads no source. */
const void *library_callee(const struct stack *stack);

/* Whether this is the thread in which a Python pool receives its workers' results. No line of the user's is on it. */
bool is_of_pool_results(const struct stack *stack);
