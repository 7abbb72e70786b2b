/* Lays a table out in a terminal. */
#pragma once

#include "memtrace/containers.h"
#include "render/terminal.h"

enum { MOST_COLUMNS = 9 };

struct table_row {
    const char *cells[MOST_COLUMNS];
    enum style style;
};

typedef VECTOR(struct table_row) table_rows;

/* The first row is the heading. A column that is empty below it is left out. The last takes the room that is left. */
void print_table(struct terminal *terminal, const table_rows *rows, const enum alignment *alignments, size_t columns);

/* Says how many of `count` things the rows leave out, if any. */
void print_rest(struct terminal *terminal, size_t count, const table_rows *rows);
