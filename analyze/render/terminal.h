/* Text for a terminal, a pipe or a job's log. Whatever goes through here is made safe, so users' text stays text. */
#pragma once

#include <stdio.h>

#include "memtrace/base.h"

enum { LEAST_TEXT_COLUMNS = 30 }; /* a label or a command that is cut shorter cannot be recognised */

struct terminal {
    FILE *out;
    bool has_colour, has_unicode;
    size_t width;
    size_t column;
};

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_BAD, STYLE_WARNING, STYLE_GOOD };
enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

/* Colour and line drawing only on a terminal, as far as the locale, TERM and NO_COLOR allow. */
struct terminal terminal_open(FILE *out);

PRINTF_LIKE(3) void terminal_print(struct terminal *terminal, enum style style, const char *format, ...);
void terminal_end_line(struct terminal *terminal);

/* Blanks up to that column. */
void terminal_move_to(struct terminal *terminal, size_t column);

/* Exactly `width` columns: padded, or cut in the middle. */
void terminal_cell(struct terminal *terminal, enum style style, const char *text, size_t width,
                   enum alignment alignment);

/* Goes on from the present column, breaks lines at blanks, indents the later ones, and ends the last. */
void terminal_paragraph(struct terminal *terminal, enum style style, size_t indent, const char *text);

size_t terminal_columns(const char *text);

/* Interned: the text, cut in the middle if it is wider. */
const char *terminal_shorten(const char *text, size_t width);
