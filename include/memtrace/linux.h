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

#ifdef __x86_64__
#define LINUX_SYS_STATX 332
#else
#define LINUX_SYS_STATX 291
#endif

enum {
    LINUX_AT_STATX_DONT_SYNC = 0x4000,
    LINUX_STATX_TYPE_AND_SIZE = 0x201,
    LINUX_SYS_PIDFD_OPEN = 434,
    LINUX_MFD_CLOEXEC = 1,
    LINUX_MFD_ALLOW_SEALING = 2,
    LINUX_F_ADD_SEALS = 1033,
    LINUX_F_GET_SEALS = 1034,
    LINUX_F_SEAL_SHRINK = 2,
    LINUX_MADV_FREE = 8,
    LINUX_MADV_WIPEONFORK = 18,
    LINUX_MCL_ONFAULT = 4,
    LINUX_PAGE_IS_PRESENT = 8,
    LINUX_PAGE_IS_ZERO = 32,
    LINUX_PF_EXITING = 4,
    LINUX_PIDFD_INFO_EXIT = 8,
};

struct linux_statx {
    uint8_t before_mode[28];
    uint16_t mode;
    uint64_t inode, size;
    uint8_t after_size[208];
};

struct linux_page_scan {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};

struct linux_page_region {
    uint64_t start, end, categories;
};

#define LINUX_PAGEMAP_SCAN _IOWR('f', 16, struct linux_page_scan)

struct linux_pidfd_info {
    uint64_t mask;
    uint8_t before_status[52];
    int32_t exit_status;
};

#define LINUX_PIDFD_GET_INFO _IOWR(0xff, 11, struct linux_pidfd_info)
