#include "interpreters/cpython_layout.h"

#define FRAME_OBJECTS .entries = ENTRY_EVERY_FRAME, .current_frame = 24, .caller = 24, .code = 32
#define SHIMS .lines = LINES_LOCATIONS, .entries = ENTRY_SHIM, .caller = 8, .code = 0, .position = 56
#define CODE(file, function, table, line)                                                                              \
    .filename = (file), .name = (function), .line_table = (table), .first_line = (line)
#define BYTECODE(start, traceable) .bytecode = (start), .first_traceable = (traceable)
#define STRINGS(ascii, wide, kind, compact)                                                                            \
    .ascii_data = (ascii), .wide_data = (wide), .kind_shift = (kind), .compact_shift = (compact)

static const struct cpython_layout layouts[] = {
    {6, false, LINES_BY_START, FRAME_OBJECTS, .position = 120, CODE(96, 104, 112, 36), STRINGS(48, 72, 2, 5)},
    {7, false, LINES_BY_START, FRAME_OBJECTS, .position = 104, CODE(96, 104, 112, 36), STRINGS(48, 72, 2, 5)},
    {8, false, LINES_BY_START, FRAME_OBJECTS, .position = 104, CODE(104, 112, 120, 40), STRINGS(48, 72, 2, 5)},
    {9, false, LINES_BY_START, FRAME_OBJECTS, .position = 104, CODE(104, 112, 120, 40), STRINGS(48, 72, 2, 5)},
    {10, false, LINES_BY_RANGE, FRAME_OBJECTS, .first_c_frame = 48, .next_c_frame = 8, .position = 96,
     CODE(104, 112, 120, 40), STRINGS(48, 72, 2, 5)},
    {11, false, LINES_LOCATIONS, ENTRY_FLAG, .current_frame = 56, .has_c_frame = true, .c_frame_current = 8,
     .first_c_frame = 56, .next_c_frame = 16, .caller = 48, .code = 32, .position = 56, .owner = 69, .is_entry = 68,
     CODE(112, 120, 136, 72), BYTECODE(184, 168), STRINGS(48, 72, 2, 5)},
    {12, false, SHIMS, .current_frame = 56, .has_c_frame = true, .owner = 70, CODE(112, 120, 136, 68), .version = 92,
     BYTECODE(192, 176), STRINGS(40, 56, 2, 5)},
    {13, false, SHIMS, .current_frame = 72, .owner = 70, CODE(112, 120, 136, 68), .version = 92, BYTECODE(200, 184),
     STRINGS(40, 56, 2, 5)},
    {14, false, SHIMS, .current_frame = 72, .owner = 74, CODE(112, 120, 136, 68), .version = 92, BYTECODE(208, 192),
     STRINGS(40, 56, 2, 5)},
    {15, false, SHIMS, .current_frame = 72, .state_is_thread_local = true, .owner = 74, CODE(112, 120, 136, 68),
     .version = 92, BYTECODE(208, 192), STRINGS(40, 56, 2, 5)},
    {13, true, SHIMS, .current_frame = 72, .owner = 70, CODE(128, 136, 152, 84), .version = 108, BYTECODE(216, 200),
     STRINGS(56, 72, 2, 5)},
    {14, true, SHIMS, .current_frame = 72, .owner = 78, .bytecode_copy = 72, CODE(128, 136, 152, 84), .version = 108,
     BYTECODE(232, 208), .bytecode_copies = 224, STRINGS(56, 72, 8, 11)},
    {15, true, SHIMS, .current_frame = 72, .state_is_thread_local = true, .owner = 78, .bytecode_copy = 72,
     CODE(128, 136, 152, 84), .version = 108, BYTECODE(232, 208), .bytecode_copies = 224, STRINGS(56, 72, 8, 11)},
};

const struct cpython_layout *cpython_layout(unsigned minor, bool is_free_threaded)
{
    for (size_t i = 0; i < LENGTH_OF(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].is_free_threaded == is_free_threaded)
            return &layouts[i];
    return NULL;
}

static long line_by_start(const uint8_t *at, const uint8_t *end, long line, long offset)
{
    for (long address = 0; at + 1 < end && (address += at[0]) <= offset; at += 2)
        line += (int8_t)at[1];
    return line;
}

static long line_by_range(const uint8_t *at, const uint8_t *end, long line, long offset)
{
    for (long address = 0; at + 1 < end; at += 2) {
        bool has_line = (int8_t)at[1] != INT8_MIN;
        line += has_line ? (int8_t)at[1] : 0;
        if ((address += at[0]) > offset)
            return has_line ? line : 0;
    }
    return 0;
}

static int read_signed_varint(const uint8_t *at, const uint8_t *end)
{
    unsigned value = 0;
    for (unsigned shift = 0; at < end && shift < 30; shift += 6, at++) {
        value |= (*at & 63U) << shift;
        if (!(*at & 64))
            break;
    }
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

static long line_by_location(const uint8_t *at, const uint8_t *end, long line, long offset)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    for (long address = 0; at < end; at++) {
        if (!(*at & 0x80))
            continue;
        int kind = (*at >> 3) & 15;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_signed_varint(at + 1, end);
        else if (kind > ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
        if ((address += 2L * ((*at & 7) + 1)) > offset)
            return kind == NO_LINE ? 0 : line;
    }
    return 0;
}

long cpython_line_at(enum line_table_format format, const uint8_t *table, size_t size, int first_line, long offset)
{
    if (offset < 0)
        return first_line;
    if (format == LINES_BY_START)
        return line_by_start(table, table + size, first_line, offset);
    return (format == LINES_BY_RANGE ? line_by_range : line_by_location)(table, table + size, first_line, offset);
}
