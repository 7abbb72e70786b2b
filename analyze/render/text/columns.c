#include "render/text/columns.h"

#include "base/intern.h"

enum { GAP = 2, WIDEST_CELL = 40 };

void print_table(struct terminal *terminal, const table_rows *rows, const enum alignment *alignments, size_t columns)
{
    size_t widths[MOST_COLUMNS] = {0};
    for (size_t i = rows->count; i--;)
        for (size_t column = 0; column < columns; column++)
            if (i || widths[column])
                widths[column] = max_u64(widths[column], terminal_columns(rows->items[i].cells[column]));
    FOR_EACH (row, rows) {
        for (size_t column = 0; column < columns; column++) {
            if (!widths[column] || (column + 1 == columns && !*row->cells[column]))
                continue;
            terminal_move_to(terminal, terminal->column + GAP);
            if (column + 1 < columns)
                terminal_cell(terminal, row->style, row->cells[column], min_u64(widths[column], WIDEST_CELL),
                              alignments[column]);
            else
                terminal_print(terminal, row->style, "%s",
                               terminal_shorten(row->cells[column], max_u64(excess(terminal->width, terminal->column),
                                                                            LEAST_TEXT_COLUMNS)));
        }
        terminal_end_line(terminal);
    }
}

void print_rest(struct terminal *terminal, size_t count, const table_rows *rows)
{
    if (count >= rows->count)
        terminal_paragraph(terminal, STYLE_DIM, GAP,
                           intern_format("and %zu more; --top shows them", count + 1 - rows->count));
}
