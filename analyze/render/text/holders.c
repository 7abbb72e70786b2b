#include "render/text/holders.h"

#include "base/intern.h"
#include "memtrace/units.h"
#include "render/sentences.h"
#include "render/text/stack.h"

#define UNTOUCHED_BYTES (4 * MIB) /* a huge page at either end of a block can be written by its neighbours */

enum {
    INDENT = 2,
    SIZE_COLUMNS = 10,
    SHARE_COLUMNS = 7,
    ASKED_COLUMNS = 12,
    MOST_PLACE_COLUMNS = 30,
    LEAST_REMARK_COLUMNS = 64,
    MOST_DECOYS = 2,
    ALWAYS_SHOWN_PERCENT = 10, /* whatever the number of rows */

};

struct layout {
    const struct report *report;
    size_t place_columns, label_columns;
    uint64_t whole_bytes;
};

static const char *place_of(const struct holder *row)
{
    return intern_format("%s%s", row->kind == KIND_COPY_ON_WRITE ? "copies of " : "", frame_place(row->stack->lead));
}

static bool has_two_parts(const struct holder *row)
{
    return row->stack && !row->name && row->stack->lead->function;
}

static const char *label_of(const struct layout *layout, const struct holder *row)
{
    if (!has_two_parts(row))
        return holder_label(row);
    const char *place = place_of(row);
    return intern_format("%s%*s  %s", place, (int)excess(layout->place_columns, terminal_columns(place)), "",
                         row->stack->lead->function);
}

/* Under a limit on address space, what was asked for counts, touched or not. */
static uint64_t weight_of(const struct report *report, const struct holder *row)
{
    return limit_is_address_space(&report->limit) ? max_u64(row->resident_bytes, row->requested_bytes)
                                                  : row->resident_bytes;
}

/* `weight` is what counts against the limit. */
static void print_figures(struct terminal *terminal, const struct layout *layout, enum style style, const char *label,
                          uint64_t bytes, uint64_t weight)
{
    terminal_move_to(terminal, INDENT);
    terminal_cell(terminal, style, label, layout->label_columns, ALIGN_LEFT);
    terminal_cell(terminal, style, SIZE(bytes), SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, style, format_percent(weight, layout->whole_bytes).text, SHARE_COLUMNS, ALIGN_RIGHT);
}

static void print_row(struct terminal *terminal, const struct layout *layout, const struct holder *row)
{
    const char *remarks = row_remarks(layout->report, row, terminal->has_unicode);
    print_figures(terminal, layout, STYLE_PLAIN, label_of(layout, row), row->resident_bytes,
                  weight_of(layout->report, row));
    if (row->requested_bytes || *remarks)
        terminal_cell(terminal, STYLE_PLAIN, row->requested_bytes ? SIZE(holder_asked_bytes(row)) : "", ASKED_COLUMNS,
                      ALIGN_RIGHT);
    if (*remarks)
        terminal_print(
            terminal, row_has_crossed(layout->report, row) ? STYLE_BAD : STYLE_DIM, "   %s",
            terminal_shorten(remarks, max_u64(excess(terminal->width, terminal->column + 3), LEAST_REMARK_COLUMNS)));
    terminal_end_line(terminal);
}

static uint64_t total_weight(const struct report *report, const holder_list *rows)
{
    uint64_t bytes = 0;
    FOR_EACH (row, rows)
        bytes += weight_of(report, row);
    return bytes;
}

static int most_asked_first(const void *a, const void *b)
{
    const struct holder *first = a, *second = b;
    return compare_u64(max_u64(second->resident_bytes, second->requested_bytes),
                       max_u64(first->resident_bytes, first->requested_bytes));
}

static holder_list choose_rows(const struct report *report, const holder_list *rows, size_t top)
{
    holder_list chosen = {0};
    FOR_EACH (row, rows) {
        bool matters =
            weight_of(report, row) >= percent_of(report->shown.bytes, VISIBLE_PERCENT) && weight_of(report, row) &&
            (row->kind != KIND_MEMTRACE || row->resident_bytes >= percent_of(report->shown.bytes, NOTABLE_PERCENT));
        bool has_place =
            top ? chosen.count < top
                : matters && (chosen.count < SCREEN_ROWS ||
                              weight_of(report, row) > percent_of(report->shown.bytes, ALWAYS_SHOWN_PERCENT));
        if (has_place || (!top && row_has_crossed(report, row)))
            vector_push(&chosen, *row);
    }
    if (limit_is_address_space(&report->limit))
        vector_sort(&chosen, most_asked_first);
    return chosen;
}

static void print_remainder(struct terminal *terminal, const struct layout *layout, const holder_list *all,
                            const holder_list *shown)
{
    const struct report *report = layout->report;
    const struct ledger *ledger = &report->shown;
    size_t count = all->count - shown->count;
    if (count) {
        print_figures(terminal, layout, STYLE_DIM, intern_format("%zu smaller holder%s", count, count == 1 ? "" : "s"),
                      holders_resident_bytes(all) - holders_resident_bytes(shown),
                      total_weight(report, all) - total_weight(report, shown));
        terminal_end_line(terminal);
    }
    bool is_address_space = limit_is_address_space(&report->limit);
    uint64_t rest_bytes = is_address_space                ? excess(ledger->bytes, total_weight(report, all))
                          : ledger->unexplained_bytes < 0 ? -(uint64_t)ledger->unexplained_bytes
                                                          : (uint64_t)ledger->unexplained_bytes;
    if (rest_bytes >= max_u64(percent_of(ledger->bytes, VISIBLE_PERCENT), MIB) / 2 /* rounds to it */) {
        print_figures(terminal, layout, STYLE_DIM,
                      is_address_space                ? "code, files and reserves"
                      : ledger->unexplained_bytes < 0 ? "less the error of measuring"
                                                      : "unexplained",
                      is_address_space ? 0 : rest_bytes, rest_bytes);
        if (is_address_space)
            terminal_cell(terminal, STYLE_DIM, SIZE(rest_bytes), ASKED_COLUMNS, ALIGN_RIGHT);
        const struct holder *mapper = &report->crossing.mapper;
        if (is_address_space && mapper->requested_bytes > percent_of(ledger->bytes, CAUSE_PERCENT))
            terminal_print(terminal, STYLE_PLAIN, "   %s mapped by %s",
                           SIZE(min_u64(mapper->requested_bytes, rest_bytes)), holder_label(mapper));
        terminal_end_line(terminal);
    }
    if (ledger->swap_bytes >= MIB)
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           intern_format("Another %s was in swap.", SIZE(ledger->swap_bytes)));
}

static const char *how_little_of(const struct report *report, const struct holder *row)
{
    uint64_t most_bytes = row->resident_bytes;
    FOR_EACH (largest, &report->timeline.rows)
        most_bytes = row_key(largest) == row_key(row) ? max_u64(most_bytes, largest->resident_bytes) : most_bytes;
    if (most_bytes >= row->resident_bytes + UNTOUCHED_BYTES)
        return row->resident_bytes < UNTOUCHED_BYTES
                   ? "no longer had it in RAM"
                   : intern_format("had only %s of it in RAM by then", SIZE(row->resident_bytes));
    return most_bytes < UNTOUCHED_BYTES ? "never touched it"
                                        : intern_format("touched only %s", SIZE(row->resident_bytes));
}

/* A library's reserve is nothing that the user would suspect, or could change. A pinned block that is not in the job's
 * memory may be full all the same. */
static bool is_users_block(const struct holder *row)
{
    if (!row->stack || row->kind == KIND_PINNED || row->subject == SUBJECT_POOL)
        return false;
    const struct frame *caller = row->stack->frames;
    return row->kind == KIND_MMAP
               ? frame_is_own(caller) || caller->rank == FRAME_RANK_PROGRAM || caller + 1 >= row->stack->lead
               : frame_is_own(row->stack->lead) || row->stack->lead->rank == FRAME_RANK_PROGRAM;
}

/* An empty block's row may take its kind from a little that a pool gained under the same line. */
static bool was_asked_for_by_user(const struct ledger *ledger, const struct holder *row)
{
    FOR_EACH (holder, &ledger->holders)
        if (holder->requested_bytes > percent_of(row->requested_bytes, MOST_PERCENT) && row_key(holder) == row_key(row))
            return is_users_block(holder);
    return is_users_block(row);
}

/* What a profiler that ranks by request would blame. */
static void print_decoys(struct terminal *terminal, const struct report *report)
{
    size_t count = 0;
    if (report->shows_other_time) /* a block that is empty at that moment may be full in the next */
        return;
    FOR_EACH (row, &report->shown.rows) {
        bool is_untouched = row->resident_bytes <= percent_of(row->requested_bytes, VISIBLE_PERCENT) &&
                            row->resident_bytes < percent_of(report->shown.bytes, NOISE_PERCENT);
        if (!is_untouched || !row_asked_for_much(&report->shown, row) || !was_asked_for_by_user(&report->shown, row) ||
            row_has_crossed(report, row) || count++ >= MOST_DECOYS)
            continue;
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           intern_format("Not a cause: %s asked for %s and %s.", holder_label(row),
                                         SIZE(row->requested_bytes), how_little_of(report, row)));
    }
}

void render_holders(struct terminal *terminal, const struct report *report, size_t top, bool full_stacks)
{
    const holder_list *all = full_stacks ? &report->shown.holders : &report->shown.rows;
    holder_list rows = choose_rows(report, all, top);
    const char *heading = holders_heading(report);
    struct layout layout = {report, 0, max_u64(excess(terminal_columns(heading), INDENT), LEAST_TEXT_COLUMNS),
                            report->shown.bytes};
    FOR_EACH (row, &rows)
        if (has_two_parts(row) && row->kind != KIND_COPY_ON_WRITE)
            layout.place_columns = clamp_u64(terminal_columns(place_of(row)), layout.place_columns, MOST_PLACE_COLUMNS);
    FOR_EACH (row, &rows)
        layout.label_columns =
            max_u64(layout.label_columns, min_u64(terminal_columns(label_of(&layout, row)), terminal->width / 2));

    terminal_cell(terminal, STYLE_BOLD, heading, INDENT + layout.label_columns, ALIGN_LEFT);
    terminal_cell(terminal, STYLE_DIM, "in RAM", SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, STYLE_DIM, "share", SHARE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, STYLE_DIM, "asked for", ASKED_COLUMNS, ALIGN_RIGHT);
    terminal_end_line(terminal);
    FOR_EACH (row, &rows) {
        print_row(terminal, &layout, row);
        if (full_stacks && row->stack)
            render_all_frames(terminal, row->stack, row->during, UINT64_C(3) * INDENT);
    }
    print_remainder(terminal, &layout, all, &rows);
    if (report->question.pid && !all->count)
        terminal_paragraph(
            terminal, STYLE_PLAIN, INDENT,
            "Nothing was measured in it then. A brief process that sets no peak for the job can be missed.");
    if (!limit_is_address_space(&report->limit))
        print_decoys(terminal, report);
    vector_free(&rows);
}
