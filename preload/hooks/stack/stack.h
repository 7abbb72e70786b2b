/* Captures the calling thread's stack, native and interpreted frames in call order, and sends each distinct one once.
 */
#pragma once

#include "hooks/base/hooks.h"

/* The key under which the recorder knows the stack of a call for this size; 0 if it could not be captured or sent. */
uint64_t stack_capture(uint64_t size);

/* The same, but gives up early in a deep recursion. For small mappings: Python makes one every hundred calls or so, and
 * walking all of its stack for each would take time that grows with the square of the depth. */
uint64_t stack_capture_shallow(void);

void stack_after_fork(void);
