#include "render/summary/formats.h"
#include "render/text/columns.h"

enum { USUAL_TOTALS = 10, NAME_COLUMNS = 20 };

static const char *count_of(uint64_t count, const char *noun)
{
    return intern_format("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *number(uint64_t value)
{
    return intern_format("%" PRIu64, value);
}

static const char *hours(double gib_hours)
{
    return intern_format("%.*f", gib_hours < 10 ? 2 : 0, gib_hours);
}

static const char *size_or_blank(uint64_t bytes)
{
    return bytes ? intern_text(SIZE(bytes)) : "";
}

static const char *outcome_of(const struct job_row *row)
{
    static const char *const words[] = {[OUTCOME_COMPLETED] = "completed",
                                        [OUTCOME_FAILED] = "failed",
                                        [OUTCOME_SIGNALED] = "signalled",
                                        [OUTCOME_OOM_KILLED] = "OUT OF MEMORY",
                                        [OUTCOME_ALLOCATION_FAILED] = "OUT OF MEMORY",
                                        [OUTCOME_UNKNOWN] = "incomplete"};
    return row->is_out_of_memory   ? "OUT OF MEMORY"
           : row->is_running       ? "running"
           : row->texts[ROW_CAUSE] ? "stopped"
                                   : words[row->outcome];
}

/* Of a job that did not finish for another reason, the need is not known. */
static const char *advice_of(const struct job_row *row)
{
    if (!row->advice.mem_bytes || (row->advice.is_lower_bound && !row->is_out_of_memory))
        return "";
    return intern_format("%s%s", format_mem_option(row->advice.mem_bytes).text,
                         row->advice.basis == BASIS_GUESS ? "?" : "");
}

static void print_heading(struct terminal *terminal, const char *heading)
{
    terminal_end_line(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, 0, heading);
}

static void print_jobs(struct terminal *terminal, const struct summary *summary, size_t top)
{
    table_rows rows = {0};
    size_t skipped = top ? excess(summary->rows.count, top) : 0;
    bool has_guess = false;
    vector_push(&rows, (struct table_row){{"job", "user", "name", "outcome", "request", "peak", "ask for", "cause"},
                                          STYLE_DIM});
    for (const struct job_row *row = summary->rows.items + skipped; row < summary->rows.items + summary->rows.count;
         row++) {
        has_guess |= ends_with(advice_of(row), "?");
        vector_push(&rows, (struct table_row){{row->texts[ROW_ID], terminal_shorten(row->texts[ROW_USER], NAME_COLUMNS),
                                               terminal_shorten(job_row_name(row), NAME_COLUMNS), outcome_of(row),
                                               size_or_blank(row->request_bytes), size_or_blank(row->peak_bytes),
                                               advice_of(row), row->texts[ROW_CAUSE] ? row->texts[ROW_CAUSE] : ""},
                                              row->is_out_of_memory ? STYLE_BAD : STYLE_PLAIN});
    }
    terminal_paragraph(terminal, STYLE_BOLD, 0, skipped ? intern_format("The last %s", count_of(top, "job")) : "Jobs");
    print_table(terminal, &rows,
                (const enum alignment[]){ALIGN_LEFT, ALIGN_LEFT, ALIGN_LEFT, ALIGN_LEFT, ALIGN_RIGHT, ALIGN_RIGHT,
                                         ALIGN_RIGHT, ALIGN_LEFT},
                8);
    if (has_guess)
        terminal_paragraph(terminal, STYLE_DIM, 2, "? marks a guess: the job died before its need showed.");
    vector_free(&rows);
}

static void print_causes(struct terminal *terminal, const total_list *causes)
{
    table_rows rows = {0};
    vector_push(&rows, (struct table_row){{"jobs", "cause"}, STYLE_DIM});
    FOR_EACH (cause, causes)
        vector_push(&rows, (struct table_row){{number(cause->jobs), cause->name}, STYLE_PLAIN});
    print_heading(terminal, "Out of memory, by cause");
    print_table(terminal, &rows, (const enum alignment[]){ALIGN_RIGHT, ALIGN_LEFT}, 2);
    vector_free(&rows);
}

static const char *unused_share(const struct total *total)
{
    return total->requested_gib_hours > 0
               ? intern_format("%.0f%%", 100 * total->unused_gib_hours / total->requested_gib_hours)
               : "";
}

static void print_usage(struct terminal *terminal, const total_list *totals, const char *subject, size_t top)
{
    table_rows rows = {0};
    vector_push(&rows,
                (struct table_row){{"never used", "asked for", "share", "jobs", "out of memory", subject}, STYLE_DIM});
    FOR_EACH (total, totals)
        if (rows.count <= (top ? top : USUAL_TOTALS))
            vector_push(&rows, (struct table_row){{hours(total->unused_gib_hours), hours(total->requested_gib_hours),
                                                   unused_share(total), number(total->jobs),
                                                   number(total->out_of_memory), total->name},
                                                  STYLE_PLAIN});
    print_heading(terminal, intern_format("GiB-hours, by %s", subject));
    print_table(terminal, &rows,
                (const enum alignment[]){ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_LEFT},
                6);
    print_rest(terminal, totals->count, &rows);
    vector_free(&rows);
}

void render_summary_text(struct terminal *terminal, const struct summary *summary, size_t top)
{
    const struct total *all = &summary->all;
    if (all->jobs) {
        print_jobs(terminal, summary, top);
        terminal_end_line(terminal);
    }
    const char *sentence =
        intern_format("%s in %s", count_of(all->jobs, "job"), count_of(summary->trace_count, "trace"));
    if (all->jobs)
        sentence = intern_format("%s; %" PRIu64 " ran out of memory", sentence, all->out_of_memory);
    if (all->requested_gib_hours > 0)
        sentence = intern_format("%s. Of %s GiB-hours asked for, %s (%s) were never used", sentence,
                                 hours(all->requested_gib_hours), hours(all->unused_gib_hours), unused_share(all));
    if (summary->errors.count)
        sentence = intern_format("%s. %s could not be read", sentence, count_of(summary->errors.count, "more trace"));
    terminal_paragraph(terminal, STYLE_BOLD, 0, intern_format("%s.", sentence));
    if (summary->by_cause.count)
        print_causes(terminal, &summary->by_cause);
    if (all->requested_gib_hours > 0) {
        print_usage(terminal, &summary->by_user, "user", top);
        print_usage(terminal, &summary->by_name, "job name", top);
    }
}
