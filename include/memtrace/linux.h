/* Kernel interfaces that the headers of old distributions lack. Each is tried at run time. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#ifndef SYS_memfd_create
#ifdef __x86_64__
#define SYS_memfd_create 319
#else
#define SYS_memfd_create 279
#endif
#endif

enum {
    LINUX_SYS_PIDFD_OPEN = 434,
    LINUX_MFD_CLOEXEC = 1,
    LINUX_MFD_ALLOW_SEALING = 2,
    LINUX_F_ADD_SEALS = 1033,
    LINUX_F_GET_SEALS = 1034,
    LINUX_F_SEAL_SHRINK = 2,
    LINUX_MADV_FREE = 8,
    LINUX_MADV_WIPEONFORK = 18,
    LINUX_MCL_ONFAULT = 4,
    LINUX_PAGE_IS_ZERO = 32,
    LINUX_PF_EXITING = 4,
};

struct linux_page_scan {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};

struct linux_page_region {
    uint64_t start, end, categories;
};

#define LINUX_PAGEMAP_SCAN _IOWR('f', 16, struct linux_page_scan)
