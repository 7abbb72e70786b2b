#include "render/text/chart.h"

#include "base/intern.h"
#include "memtrace/units.h"
#include "render/mark_phrases.h"

enum { ROWS = 5, MOST_COLUMNS = 64, LEVELS = 8, AXIS = 10, MARK_COLUMNS = 16 };
enum { CLEARING_UP_PERCENT = 25 }; /* of the time until the kill. A job that goes on for longer has survived it */

struct glyphs {
    const char *levels[LEVELS + 1];
    const char *tick, *edge, *corner, *line, *cross;
};

static const struct glyphs unicode = {{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "┤", "│", "┼", "─", "✕"};
static const struct glyphs ascii = {{" ", "_", "_", ".", ".", ":", ":", "#", "#"}, "+", "|", "+", "-", "X"};

struct chart {
    const struct glyphs *glyphs;
    size_t columns, kill_column;
    uint64_t end_us, top_bytes, limit_bytes;
    uint64_t bytes[MOST_COLUMNS];
};

/* A column shows the most that was used in its stretch of time. */
static void fill_columns(struct chart *chart, const point_list *series)
{
    size_t next = 0;
    uint64_t carried_bytes = 0;
    for (size_t column = 0; column < chart->columns; column++) {
        uint64_t until_us = scale(chart->end_us, column + 1, chart->columns);
        chart->bytes[column] = next < series->count && series->items[next].time_us <= until_us ? 0 : carried_bytes;
        for (; next < series->count && series->items[next].time_us <= until_us; next++) {
            carried_bytes = series->items[next].used_bytes;
            chart->bytes[column] = max_u64(chart->bytes[column], carried_bytes);
        }
    }
}

static void draw_axis(struct terminal *terminal, const char *label, const char *glyph)
{
    terminal_cell(terminal, STYLE_PLAIN, label, AXIS, ALIGN_RIGHT);
    terminal_print(terminal, STYLE_DIM, " %s", glyph);
}

static void draw_limit_on_top(struct terminal *terminal, const struct chart *chart)
{
    const char *word = " limit ";
    size_t word_column =
        chart->kill_column > chart->columns / 2 + strlen(word) || chart->kill_column < chart->columns / 2
            ? chart->columns / 2
            : 2;
    draw_axis(terminal, format_size(chart->limit_bytes).text, chart->glyphs->tick);
    for (size_t column = 0; column < chart->columns; column++) {
        if (column == chart->kill_column)
            terminal_print(terminal, STYLE_BAD, "%s", chart->glyphs->cross);
        else if (column >= word_column && column < word_column + strlen(word))
            terminal_print(terminal, STYLE_DIM, "%c", word[column - word_column]);
        else
            terminal_print(terminal, STYLE_DIM, "%s", chart->glyphs->line);
    }
    terminal_end_line(terminal);
}

static void draw_row(struct terminal *terminal, const struct chart *chart, uint64_t row)
{
    bool holds_limit =
        chart->limit_bytes < chart->top_bytes && scale(chart->limit_bytes, ROWS, chart->top_bytes) == row;
    bool is_top = row == ROWS - 1 && chart->top_bytes != chart->limit_bytes;
    const char *label = holds_limit ? intern_text(format_size(chart->limit_bytes).text)
                        : is_top    ? intern_text(format_size(chart->top_bytes).text)
                        : row       ? ""
                                    : "0";
    draw_axis(terminal, label, !row ? chart->glyphs->corner : *label ? chart->glyphs->tick : chart->glyphs->edge);
    for (size_t column = 0; column < chart->columns; column++) {
        uint64_t levels =
            max_u64((scale(chart->bytes[column], UINT64_C(2) * ROWS * LEVELS, chart->top_bytes) + 1) / 2, 1);
        uint64_t level = min_u64(excess(levels, row * LEVELS), LEVELS);
        if (level || holds_limit) {
            terminal_move_to(terminal, AXIS + 2 + column);
            terminal_print(terminal, level ? STYLE_PLAIN : STYLE_DIM, "%s",
                           level ? chart->glyphs->levels[level] : chart->glyphs->line);
        }
    }
    if (holds_limit)
        terminal_print(terminal, STYLE_DIM, " limit");
    terminal_end_line(terminal);
}

/* Each is a tick and its text. One that would run into the one before is left out. */
static void draw_marks(struct terminal *terminal, const struct chart *chart, const struct report *report)
{
    drawn_mark_list marks = marks_to_draw(report, chart->columns);
    if (marks.count)
        terminal_cell(terminal, STYLE_DIM, "marks", AXIS, ALIGN_RIGHT);
    FOR_EACH (mark, &marks) {
        size_t column = AXIS + 2 + min_u64(scale(mark->time_us, chart->columns, chart->end_us), chart->columns - 1);
        if (mark->is_minor || column <= terminal->column || mark->time_us > chart->end_us)
            continue;
        terminal_move_to(terminal, column);
        terminal_print(terminal, STYLE_DIM, "%s", chart->glyphs->edge);
        terminal_print(terminal, STYLE_PLAIN, "%s",
                       terminal_shorten(mark->text, min_u64(MARK_COLUMNS, terminal->width - column - 1)));
    }
    if (marks.count)
        terminal_end_line(terminal);
    vector_free(&marks);
}

void render_chart(struct terminal *terminal, const struct report *report)
{
    const struct usage_series *usage = &report->usage;
    uint64_t limit_bytes = report->limit.bytes, peak_bytes = usage->peak.used_bytes;
    struct chart chart = {terminal->has_unicode ? &unicode : &ascii, min_u64(MOST_COLUMNS, terminal->width - AXIS - 10),
                          SIZE_MAX, max_u64(usage->last.time_us, 1), .limit_bytes = limit_bytes};
    bool is_far_below = peak_bytes < limit_bytes / ROWS;
    bool is_above = peak_bytes > percent_of(limit_bytes, 100 + NOISE_PERCENT);
    chart.top_bytes = max_u64(is_far_below || is_above ? peak_bytes : limit_bytes, 1);
    if (report->outcome.kill && limit_is_cgroup(&report->limit)) {
        uint64_t kill_us = report->outcome.kill->mark.time_us;
        chart.end_us = excess(chart.end_us, kill_us) < percent_of(kill_us, CLEARING_UP_PERCENT)
                           ? max_u64(kill_us, 1)
                           : chart.end_us; /* leaves out the clearing up */
        chart.kill_column = min_u64(scale(kill_us, chart.columns, chart.end_us), chart.columns - 1);
    }
    fill_columns(&chart, &usage->points);

    terminal_print(terminal, STYLE_BOLD, "Headroom");
    if (is_far_below)
        terminal_print(terminal, STYLE_PLAIN, "  never below %s; the limit is far above this chart",
                       format_size(usage->least_headroom_bytes).text);
    else if (usage->least_headroom_bytes && !report_has_hit_limit(report))
        terminal_print(terminal, STYLE_PLAIN, "  never below %s", format_size(usage->least_headroom_bytes).text);
    terminal_end_line(terminal);
    if (chart.top_bytes == limit_bytes)
        draw_limit_on_top(terminal, &chart);
    for (uint64_t row = ROWS; row--;)
        draw_row(terminal, &chart, row);
    terminal_move_to(terminal, AXIS + 1);
    terminal_print(terminal, STYLE_PLAIN, "0 s");
    terminal_cell(terminal, STYLE_PLAIN, format_duration(chart.end_us).text, chart.columns - 2, ALIGN_RIGHT);
    terminal_end_line(terminal);
    draw_marks(terminal, &chart, report);
}
