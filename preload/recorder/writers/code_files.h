/* The files of the code that a process runs. They are read from disk, as the process may be gone. */
#pragma once

#include "recorder/linux/regions.h"

enum {
    MOST_SEGMENTS = 8,        /* linkers make two to five, and patchelf adds some */
    MOST_BUILD_ID_BYTES = 64, /* linkers write 8 to 32 */
    OPEN_CODE_FILES = 16,     /* one stack passes through fewer */
    CODE_BLOCK_BYTES = 512,   /* a few entries of .eh_frame */
    CODE_BLOCKS = 32,         /* one search of a large library's index */
};

struct segment {
    uint64_t address, offset, file_bytes;
    bool is_code;
};

/* Addresses are those of the file. */
struct code_file {
    uint64_t key;
    int fd; /* -1 if it cannot be read, or is no longer the file that was mapped */
    uint64_t used;
    struct segment segments[MOST_SEGMENTS];
    size_t segment_count;
    uint64_t frame_index; /* .eh_frame_hdr; 0 without one */
    char build_id[2 * MOST_BUILD_ID_BYTES + 1];
};

/* All zeroes is an empty one. */
struct code_files {
    struct code_file files[OPEN_CODE_FILES];
    uint64_t uses;
    struct code_block {
        uint64_t key;
        uint8_t bytes[CODE_BLOCK_BYTES];
    } blocks[CODE_BLOCKS];
};

/* A file as one process has it. It lasts until the next code_at. */
struct code {
    const struct code_file *file; /* NULL for generated code, and where the file cannot be read */
    const char *path;
    uint64_t start, end, load_address;
};

struct code code_at(struct code_files *files, pid_t pid, const struct region_list *regions, uint64_t address);

/* Reads what the process has at an address, if that comes from this file. Beyond the file's end it is zeroes. */
bool code_read(struct code_files *files, const struct code *code, uint64_t address, void *out, size_t size);

void code_files_close(struct code_files *files);
