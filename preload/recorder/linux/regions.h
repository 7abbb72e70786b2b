/* A process's address space as /proc/PID/maps shows it, with what each region is for. */
#pragma once

#include <sys/types.h>

#include "memtrace/containers.h"

enum region_use {
    REGION_IGNORED,   /* cannot hold memory of the job's own: no access, or a file that is only read */
    REGION_ANONYMOUS, /* of no known use */
    REGION_HEAP,      /* the break's heap, one of glibc's thread arenas, or a region in which a sample lies */
    REGION_STACK,
    REGION_STATIC,       /* a module's data or bss */
    REGION_PRIVATE_FILE, /* written pages become the process's own */
    REGION_SHARED,
    REGION_RING,
};

struct region {
    uint64_t start, end, inode, offset;
    dev_t device;
    enum region_use use;
    uint32_t path;         /* an offset into the list's text; empty for a file that is only read */
    uint64_t module_start; /* of REGION_STATIC */
    char access[4];
    bool is_huge; /* of explicit huge pages, which are measured apart: its use is REGION_IGNORED */
};

struct region_list {
    pid_t pid;
    VECTOR(struct region) regions;
    VECTOR(char) text;
    struct table layouts;     /* of struct elf_layout; kept when the list is refilled */
    bool lacks_exclusive_bit; /* for measuring: pagemap does not say which pages are shared */
};

struct region_list regions_new(void);
void regions_free(struct region_list *list);

/* Refills the list. False if the file could not be read, or was empty. */
bool regions_read(struct region_list *list, pid_t pid, int maps_fd);

/* The region that holds the address, or NULL. */
struct region *regions_find(const struct region_list *list, uint64_t address);

static inline const char *region_path(const struct region_list *list, const struct region *region)
{
    return list->text.items + region->path;
}
