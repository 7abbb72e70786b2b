/* Finds the code that Julia has compiled, in the list that LLVM keeps for debuggers. */
#pragma once

#include "hooks/runtimes/runtime.h"

struct generated_code julia_code_at(uintptr_t address);
