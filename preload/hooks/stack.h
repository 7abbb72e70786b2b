/* Captures the calling thread's stack, native and Python frames in call order, and sends each distinct one once. */
#pragma once

#include "hooks.h"

/* The key under which the recorder knows the stack; 0 if it could not be captured or sent. */
uint64_t stack_capture(void);

void stack_after_fork(void);
