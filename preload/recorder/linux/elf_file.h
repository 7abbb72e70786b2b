/* What the recorder needs from a program's file while the job runs. */
#pragma once

#include <elf.h>
#include <sys/types.h>

#include "memtrace/containers.h"

#define LARGE_SYMBOL_BYTES MIB /* a smaller variable is not worth a row of its own */

bool elf_read_header(int fd, Elf64_Ehdr *header);

/* False past the last one. */
bool elf_read_segment(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Phdr *segment);

/* Offsets count from the module's lowest address. */
struct large_symbol {
    uint64_t start, end;
    char *name;
};

struct elf_layout {
    uint64_t size;                       /* of all segments; 0 if the file cannot be read */
    VECTOR(struct large_symbol) symbols; /* variables of LARGE_SYMBOL_BYTES and more, in order */
};

/* Each file is read once, into a table of struct elf_layout. The result lasts until the next call. */
const struct elf_layout *elf_layout_of(struct table *layouts, pid_t pid, const char *path, uint64_t inode);
void elf_layouts_free(struct table *layouts);

/* Looks up dynamic symbols that the file defines. An offset counts from its lowest address, and is 0 for none. */
void elf_find_exports(int fd, const char *const *names, uint64_t *offsets, size_t count);

/* Whether Go's linker made this process's program. */
bool elf_is_go_program(pid_t pid);

/* Why the dynamic linker preloads nothing into this process's program, or NULL if nothing shows why. */
const char *elf_why_untraced(pid_t pid);
