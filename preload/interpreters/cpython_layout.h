/* Where each CPython version keeps what a stack walk needs: byte offsets in 64-bit release builds. */
#pragma once

#include "memtrace/base.h"

enum line_table_format {
    LINES_BY_START,  /* up to 3.9: pairs of an address step and a line step */
    LINES_BY_RANGE,  /* 3.10: pairs of a length and a line step */
    LINES_LOCATIONS, /* from 3.11: entries of variable length */
};

/* How a run of Python frames is matched to the native frame that evaluates it. */
enum entry_marking {
    ENTRY_EVERY_FRAME, /* each has a native frame of its own */
    ENTRY_FLAG,        /* a flag marks the outermost one of each native frame */
    ENTRY_SHIM,        /* a frame on the C stack stands before each run */
};

enum { STATE_NEXT = 8, STATE_INTERPRETER = 16 }; /* in the thread state of every version */

struct cpython_layout {
    uint8_t minor;
    bool is_free_threaded;
    enum line_table_format lines;
    enum entry_marking entries;
    /* The thread state. Where `has_c_frame` is set, it points to a struct that points to the frame. */
    uint8_t current_frame;
    bool has_c_frame;
    uint8_t c_frame_current;
    /* 3.10 and 3.11 chain one struct on the C stack for each run: the thread state's link, and each one's own. */
    uint8_t first_c_frame, next_c_frame;
    bool state_is_thread_local; /* and not behind a pthread key */
    /* A frame. */
    uint8_t caller, code, position, owner, is_entry, bytecode_copy;
    /* A code object. `bytecode` is 0 where a position is an offset and not a pointer. */
    uint8_t filename, name, line_table, first_line, bytecode, first_traceable, bytecode_copies, version;
    /* A string. */
    uint8_t ascii_data, wide_data, kind_shift, compact_shift;
};

/* NULL for a version that is not known. */
const struct cpython_layout *cpython_layout(unsigned minor, bool is_free_threaded);

/* The line of the instruction at this byte offset; 0 if it has none. */
long cpython_line_at(enum line_table_format format, const uint8_t *table, size_t size, int first_line, long offset);
