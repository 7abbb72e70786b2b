/* What the recorder needs from a program's file while the job runs. */
#pragma once

#include <sys/types.h>

#include "memtrace/containers.h"

/* Offsets count from the module's lowest address. */
struct large_symbol {
    uint64_t start, end;
    char *name;
};

struct elf_layout {
    uint64_t size;                       /* of all segments; 0 if the file cannot be read */
    VECTOR(struct large_symbol) symbols; /* variables of 1 MiB and more, in order */
};

/* Read once for each file. The result lasts until the next call. */
const struct elf_layout *elf_layout_of(const char *path, uint64_t inode);

/* Why the dynamic linker preloads nothing into this process's program, or NULL if nothing shows why. */
const char *elf_why_untraced(pid_t pid);
