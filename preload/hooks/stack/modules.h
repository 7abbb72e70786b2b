/* The modules that have appeared in a stack, numbered so that a frame can name its own in a few bits. Lock-free. */
#pragma once

#include "hooks/runtimes/table.h"

enum { MODULE_BITS = 11, MAX_MODULES = 1 << MODULE_BITS }; /* what an unwind rule has room for; jobs load hundreds */

/* MODULE_INTERPRETER + N is the interpreter of runtime N. */
enum module_role { MODULE_ORDINARY, MODULE_OURS, MODULE_INTERPRETER };

struct module {
    _Atomic int state;
    unsigned role; /* enum module_role */
    uint64_t key;
    struct object object;
    uintptr_t frame_index; /* its PT_GNU_EH_FRAME segment */
};

/* Entry 0 stands for code outside any module. */
extern INTERNAL struct module modules[MAX_MODULES];

/* A bit for each runtime whose interpreter is among them. */
extern INTERNAL _Atomic unsigned modules_runtimes;

/* The number of the module that holds this code, which is running. */
unsigned modules_find(uintptr_t address);

/* For an address that is in no module. */
struct generated_code modules_find_generated(uintptr_t address);

/* Sends EVENT_MODULE, and the file without the code and its constants. `buffer` holds OBJECT_PIECE_BYTES. */
bool modules_announce_generated(const struct generated_code *code, char *buffer);

/* Sends EVENT_MODULE. `buffer` is scratch space. */
bool modules_announce(const struct module *module, char *buffer, size_t size);

/* After dlclose: forgets the modules that are gone, and says whether there were any. */
bool modules_forget_unloaded(void);
