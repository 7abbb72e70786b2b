/* Tells a Python frame's function, file and line from its code object. */
#pragma once

#include "interpreters/cpython.h"
#include "interpreters/frame.h"

/* Fills in all but `run`. False for a frame that Python's own tracebacks hide too. */
bool cpython_describe(struct cpython *python, uintptr_t frame, struct interpreted_frame *described);

uint64_t cpython_function_key(struct cpython *python, uintptr_t code);

/* Writes the function's name and its file as two UTF-8 strings, cut to fit, and returns their size. */
size_t cpython_spell(struct cpython *python, uintptr_t code, char *buffer, size_t size);

/* Writes any string object in the same way. False if it is none. */
bool cpython_spell_string(struct cpython *python, uintptr_t string, char *buffer, size_t size);
