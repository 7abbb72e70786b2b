#include "render/text/diff.h"

#include "base/intern.h"
#include "ledger/comparison.h"
#include "memtrace/units.h"
#include "render/call_path.h"
#include "render/headline.h"
#include "render/json_writer.h"

enum { SCHEMA = 1, INDENT = 2, SIZE_COLUMNS = 11, USUAL_ROWS = 20 };

static uint64_t change_bytes(const struct change_row *row)
{
    return distance(row->old_bytes, row->new_bytes);
}

static const char *signed_size(int64_t bytes)
{
    return bytes ? intern_format("%s%s", bytes < 0 ? "-" : "", SIZE(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes))
                 : "0";
}

/* Samples and the timing of measurements move a holder by about this much between two like runs. */
static uint64_t noise_bytes(const struct ledger *old, const struct ledger *new)
{
    return max_u64(percent_of(max_u64(old->bytes, new->bytes), VISIBLE_PERCENT), MIB);
}

static int largest_change_first(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The change of the last row that has a place in the table. */
static uint64_t least_shown_bytes(const comparison *rows, size_t places)
{
    VECTOR(uint64_t) changes = {0};
    FOR_EACH (row, rows)
        vector_push(&changes, change_bytes(row));
    vector_sort(&changes, largest_change_first);
    uint64_t bytes = changes.count > places ? changes.items[places - 1] : 0;
    vector_free(&changes);
    return bytes;
}

static void print_summary(struct terminal *terminal, const struct report *old, const struct report *new,
                          const comparison *rows)
{
    uint64_t old_bytes = asked_ledger(old)->bytes, new_bytes = asked_ledger(new)->bytes;
    uint64_t least_bytes = noise_bytes(asked_ledger(old), asked_ledger(new));
    bool is_same = distance(old_bytes, new_bytes)<least_bytes, has_grown = new_bytes> old_bytes;
    const char *what =
        new->question.has_time ? intern_format("Use after %s", DURATION(new->question.time_us)) : "The peak";
    terminal_print(terminal,
                   is_same     ? STYLE_BOLD
                   : has_grown ? STYLE_WARNING
                               : STYLE_GOOD,
                   "%s  ",
                   is_same     ? "NO CHANGE"
                   : has_grown ? "MORE MEMORY"
                               : "LESS MEMORY");
    size_t indent = terminal->column;
    terminal_paragraph(
        terminal, STYLE_PLAIN, indent,
        is_same ? intern_format("%s is about the same: %s, and now %s.", what, SIZE(old_bytes), SIZE(new_bytes))
                : intern_format("%s %s by %s, from %s to %s.", what, has_grown ? "rose" : "fell",
                                SIZE(distance(old_bytes, new_bytes)), SIZE(old_bytes), SIZE(new_bytes)));
    if (rows->count && rows->items->new_bytes >= rows->items->old_bytes + least_bytes)
        terminal_paragraph(
            terminal, STYLE_BOLD, indent,
            intern_format("%s grew most, by %s.", change_label(rows->items), SIZE(change_bytes(rows->items))));
}

static void print_run(struct terminal *terminal, const char *name, const struct report *report)
{
    struct headline headline = headline_of(report);
    terminal_print(terminal, STYLE_BOLD, "%s  ", name);
    size_t indent = terminal->column;
    terminal_paragraph(terminal, STYLE_PLAIN, indent, intern_format("%s: %s", report->facts.path, headline.sentence));
    if (report->outcome.kill || report->outcome.refused || report->outcome.kind == OUTCOME_UNKNOWN)
        terminal_paragraph(terminal, STYLE_WARNING, indent,
                           "It has not run to its end, so it may need more than this.");
    FOR_EACH (note, &report->notes)
        terminal_paragraph(terminal, STYLE_WARNING, indent, *note);
}

static void print_row(struct terminal *terminal, enum style style, const char *label, size_t label_columns,
                      int64_t old_bytes, int64_t new_bytes)
{
    int64_t change = (int64_t)((uint64_t)new_bytes - (uint64_t)old_bytes);
    terminal_move_to(terminal, INDENT);
    terminal_cell(terminal, style, label, label_columns, ALIGN_LEFT);
    terminal_cell(terminal, style, signed_size(old_bytes), SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, style, signed_size(new_bytes), SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, style, intern_format("%s%s", change > 0 ? "+" : "", signed_size(change)), SIZE_COLUMNS,
                  ALIGN_RIGHT);
}

static void print_table(struct terminal *terminal, const struct ledger *old, const struct ledger *new,
                        const comparison *rows, size_t top)
{
    size_t places = top ? top : USUAL_ROWS, label_columns = LEAST_TEXT_COLUMNS;
    uint64_t least_bytes = max_u64(least_shown_bytes(rows, places), top ? 0 : noise_bytes(old, new));
    comparison shown = {0};
    struct change_row rest = {0};
    size_t ties = places;
    FOR_EACH (row, rows)
        ties -= change_bytes(row) > least_bytes;
    FOR_EACH (row, rows) {
        if (change_bytes(row) > least_bytes || (change_bytes(row) == least_bytes && ties && ties--)) {
            vector_push(&shown, *row);
            label_columns = max_u64(label_columns, min_u64(terminal_columns(change_label(row)), terminal->width / 2));
        } else {
            rest.old_bytes += row->old_bytes;
            rest.new_bytes += row->new_bytes;
        }
    }
    terminal_cell(terminal, STYLE_BOLD, "Which holders changed", INDENT + label_columns, ALIGN_LEFT);
    terminal_cell(terminal, STYLE_DIM, "old", SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, STYLE_DIM, "new", SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_cell(terminal, STYLE_DIM, "change", SIZE_COLUMNS, ALIGN_RIGHT);
    terminal_end_line(terminal);
    FOR_EACH (row, &shown) {
        print_row(terminal, STYLE_PLAIN, change_label(row), label_columns, (int64_t)row->old_bytes,
                  (int64_t)row->new_bytes);
        if (row->is_in_old != row->is_in_new)
            terminal_print(terminal, STYLE_DIM, "   only in the %s run", row->is_in_new ? "new" : "old");
        terminal_end_line(terminal);
    }
    size_t others = rows->count - shown.count;
    if (others) {
        print_row(terminal, STYLE_DIM, intern_format("%zu other holder%s", others, others == 1 ? "" : "s"),
                  label_columns, (int64_t)rest.old_bytes, (int64_t)rest.new_bytes);
        terminal_end_line(terminal);
    }
    if (old->unexplained_bytes || new->unexplained_bytes) {
        print_row(terminal, STYLE_DIM, "unexplained", label_columns, old->unexplained_bytes, new->unexplained_bytes);
        terminal_end_line(terminal);
    }
    vector_free(&shown);
}

void render_diff(struct terminal *terminal, const struct report *old, const struct report *new, size_t top)
{
    comparison rows = compare_ledgers(asked_ledger(old), asked_ledger(new));
    print_summary(terminal, old, new, &rows);
    terminal_end_line(terminal);
    print_table(terminal, asked_ledger(old), asked_ledger(new), &rows, top);
    terminal_end_line(terminal);
    print_run(terminal, "Old", old);
    print_run(terminal, "New", new);
    vector_free(&rows);
}

static void write_run(struct json *json, const char *key, const struct report *report)
{
    const struct ledger *ledger = asked_ledger(report);
    json_open(json, key, '{');
    json_text(json, "trace", report->facts.path);
    json_text(json, "command", report->outcome.command ? report->outcome.command->command : NULL);
    json_text(json, "outcome", outcome_name(report->outcome.kind));
    json_number(json, "bytes", ledger->bytes);
    json_seconds(json, "time_s", ledger->time_us);
    json_signed(json, "unexplained_bytes", ledger->unexplained_bytes);
    json_open(json, "notes", '[');
    FOR_EACH (note, &report->notes)
        json_text(json, NULL, *note);
    json_close(json, ']');
    json_close(json, '}');
}

void render_diff_json(FILE *out, const struct report *old, const struct report *new)
{
    comparison rows = compare_ledgers(asked_ledger(old), asked_ledger(new));
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_number(&json, "schema", SCHEMA);
    write_run(&json, "old", old);
    write_run(&json, "new", new);
    json_signed(&json, "change_bytes", (int64_t)(asked_ledger(new)->bytes - asked_ledger(old)->bytes));
    json_open(&json, "holders", '[');
    FOR_EACH (row, &rows) {
        const struct frame *lead = row->holder.stack ? row->holder.stack->lead : NULL;
        json_open(&json, NULL, '{');
        json_text(&json, "kind", kind_name(row->holder.kind));
        json_text(&json, "label", change_label(row));
        json_text(&json, "function", lead ? lead->function : NULL);
        json_text(&json, "file", lead ? lead->file : NULL);
        json_number(&json, "old_bytes", row->old_bytes);
        json_number(&json, "new_bytes", row->new_bytes);
        json_signed(&json, "change_bytes", (int64_t)(row->new_bytes - row->old_bytes));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', out);
    vector_free(&rows);
}
