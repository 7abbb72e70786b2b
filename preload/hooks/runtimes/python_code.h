/* Tells a Python frame's function, file and line from its code object. */
#pragma once

#include "hooks/elf/objects.h"
#include "hooks/runtimes/python_layout.h"

struct python_frame {
    const char *code; /* the code object; NULL if the frame stands for something else */
    uint64_t key;     /* of its name and file */
    uint64_t line;
    uintptr_t run; /* shared by the frames that one native frame evaluates: see python_evaluates */
};

void python_code_prepare(const struct python_layout *layout, const struct object *interpreter);

/* Fills in all but `run`. False for a frame that Python's own tracebacks hide too. */
bool python_code_describe(const struct python_layout *layout, const char *frame, struct python_frame *described);

/* Writes the function's name and its file as two UTF-8 strings, cut to fit, and returns their size. */
size_t python_code_spell(const struct python_layout *layout, const char *code, char *buffer, size_t size);
