/* One call in an interpreted language. */
#pragma once

#include "memtrace/base.h"

struct interpreted_frame {
    uintptr_t address;  /* of the interpreter's own record of the call */
    uintptr_t function; /* the interpreter's object for it; 0 if the frame stands for something other than a call */
    uint64_t key;       /* an odd hash of its name and file, the same in every process */
    uint64_t line;
    uintptr_t run; /* shared by the frames that one native frame evaluates, and higher further out */
};
