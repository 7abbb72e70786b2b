#include "render/text/text.h"

#include "base/intern.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "render/headline.h"
#include "render/sentences.h"
#include "render/text/chart.h"
#include "render/text/holders.h"
#include "render/text/stack.h"
#include "render/text/tables.h"

enum { INDENT = 2, CROSSING_FRAMES = 6, OTHER_FRAMES = 3, BRIEF_ROWS = 3, BRIEF_FINDINGS = 2 };

static void print_verdict(struct terminal *terminal, const struct job *job, size_t indent)
{
    static const enum style styles[] = {
        [TONE_GOOD] = STYLE_GOOD, [TONE_NEUTRAL] = STYLE_BOLD, [TONE_WARNING] = STYLE_WARNING, [TONE_BAD] = STYLE_BAD};
    struct headline headline = job_headline(job);
    terminal_print(terminal, styles[headline.tone], "%s", headline.title);
    terminal_print(terminal, STYLE_PLAIN, "  ");
    indent = indent ? indent : terminal->column;
    terminal_paragraph(terminal, STYLE_PLAIN, indent, headline.sentence);
    if (headline.progress)
        terminal_paragraph(terminal, STYLE_PLAIN, indent, headline.progress);
    if (headline.advice)
        terminal_paragraph(terminal, STYLE_BOLD, indent, headline.advice);
}

static void print_heading(struct terminal *terminal, const char *heading)
{
    terminal_end_line(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, 0, heading);
}

static void print_stack(struct terminal *terminal, const struct stack *stack, size_t most, bool full_stacks)
{
    if (full_stacks)
        render_all_frames(terminal, stack, NULL, INDENT);
    else
        render_own_frames(terminal, stack, INDENT, most);
}

static void print_holder(struct terminal *terminal, const struct holder *holder, bool full_stacks)
{
    if (holder->name || !holder->stack || holder->kind == KIND_COPY_ON_WRITE)
        terminal_paragraph(terminal, STYLE_BOLD, INDENT,
                           holder->name || !holder->stack ? holder_label(holder)
                                                          : "Copies, after fork, of the memory from");
    if (holder->stack && holder->name)
        terminal_paragraph(terminal, STYLE_DIM, INDENT, "It was mapped by");
    if (holder->stack && full_stacks)
        render_all_frames(terminal, holder->stack, holder->during, INDENT);
    else if (holder->stack)
        render_own_frames(terminal, holder->stack, INDENT,
                          frame_is_own(holder->stack->lead) ? CROSSING_FRAMES : OTHER_FRAMES);
}

static void print_writer(struct terminal *terminal, const struct holder *holder, const struct stack *writer,
                         bool full_stacks)
{
    struct item_write write = written_in_source(holder, writer);
    if (write.stack) {
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT, item_write_heading(write));
        print_stack(terminal, write.stack, OTHER_FRAMES, false);
    }
    if (!other_writer(holder, writer))
        return;
    terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                       holder->stack ? "It was allocated there, and was being filled by" : "It was being filled by");
    print_stack(terminal, writer, OTHER_FRAMES, full_stacks);
}

static void print_crossing(struct terminal *terminal, const struct report *report, bool full_stacks)
{
    const struct holder *holder = &report->crossing.holder;
    if (!report->crossing.is_found) {
        if (report->outcome.kill && limit_is_cgroup(&report->limit)) {
            print_heading(terminal, crossing_heading(report));
            terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "No one holder was seen to grow just before the kill.");
        }
        return;
    }
    print_heading(terminal, crossing_heading(report));
    print_holder(terminal, holder, full_stacks);
    const char *call = holder_call(holder);
    terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                       call ? intern_format("In %s. %s", call, crossing_sentence(report)) : crossing_sentence(report));
    print_writer(terminal, holder, report->crossing.written_by, full_stacks);
}

static void print_bystander(struct terminal *terminal, const struct report *report, bool full_stacks)
{
    const struct thread *bystander = bystander_of(report);
    if (bystander) {
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           bystander->activity == THREAD_SLEEPING ? "Your code was last seen asleep in"
                                                                  : "Your code was last seen at");
        print_stack(terminal, bystander->stack, OTHER_FRAMES, full_stacks);
    }
}

static void print_growth(struct terminal *terminal, const struct report *report, bool full_stacks)
{
    const struct holder *row = growth_beside_crossing(report);
    if (!row)
        return;
    print_heading(terminal, "What kept growing");
    print_holder(terminal, row, full_stacks);
    print_writer(terminal, row, report->growth_written_by, full_stacks);
}

static void print_findings(struct terminal *terminal, const finding_list *findings, const char *heading,
                           enum finding_rank first_rank, enum finding_rank last_rank)
{
    FOR_EACH (finding, findings) {
        if (finding->rank < first_rank || finding->rank > last_rank)
            continue;
        if (heading)
            print_heading(terminal, heading);
        heading = NULL;
        terminal_move_to(terminal, INDENT);
        terminal_print(terminal, finding->rank < FINDING_RANK_CONTEXT ? STYLE_WARNING : STYLE_BOLD,
                       "%s: ", finding_name(finding->id));
        terminal_paragraph(terminal, STYLE_PLAIN, UINT64_C(2) * INDENT, finding->message);
    }
}

static void print_notes(struct terminal *terminal, const note_list *notes)
{
    if (notes->count)
        terminal_end_line(terminal);
    FOR_EACH (note, notes) {
        terminal_print(terminal, STYLE_WARNING, "Note: ");
        terminal_paragraph(terminal, STYLE_PLAIN, terminal->column, *note);
    }
}

void render_text(struct terminal *terminal, const struct job *job, struct text_options options)
{
    const struct report *report = job->domains.items->report;
    const finding_list *findings = &job->domains.items->findings;
    print_verdict(terminal, job, 0);
    print_notes(terminal, &report->notes);
    if (job->trace_count > 1) {
        terminal_end_line(terminal);
        render_domains(terminal, job, options.top);
    }
    print_findings(terminal, findings, "Read this first", FINDING_RANK_VERDICT, FINDING_RANK_SETUP);
    print_crossing(terminal, report, options.full_stacks);
    print_growth(terminal, report, options.full_stacks);
    print_bystander(terminal, report, options.full_stacks);
    terminal_end_line(terminal);
    render_holders(terminal, report, options.top, options.full_stacks);
    print_findings(terminal, findings, "What to do", FINDING_RANK_CAUSE, FINDING_RANK_CAUSE);
    terminal_end_line(terminal);
    render_chart(terminal, report);
    render_processes(terminal, report, options.top);
    print_findings(terminal, findings, "Also worth knowing", FINDING_RANK_CONTEXT, FINDING_RANK_CONTEXT);
    print_notes(terminal, &report->small_notes);
}

static const char *details_command(const struct report *report)
{
    char *quoted = quote_arguments(report->facts.path, strlen(report->facts.path));
    const char *command = intern_format("memtrace-report %s", quoted);
    free(quoted);
    return command;
}

static const char *largest_rows(const struct ledger *ledger)
{
    const char *list = NULL;
    FOR_EACH (row, &ledger->rows) {
        if (row - ledger->rows.items >= BRIEF_ROWS ||
            (list && row->resident_bytes < percent_of(ledger->bytes, NOTABLE_PERCENT)))
            break;
        list =
            intern_format("%s%s%s (%s)", list ? list : "", list ? "; " : "", row_label(row), SIZE(row->resident_bytes));
    }
    return list ? list : "not measured";
}

static const char *brief_writer(const struct holder *holder, const struct stack *writer)
{
    const struct frame *sampled = other_writer(holder, writer);
    const struct stack *written = written_in_source(holder, writer).stack;
    return sampled   ? intern_format("; %sbeing filled by %s", holder->stack ? "allocated there, and " : "",
                                     frame_title(sampled))
           : written ? intern_format("; allocated there, and written to at %s", frame_title(written->lead))
                     : "";
}

void render_brief(struct terminal *terminal, const struct job *job)
{
    const struct report *report = job->domains.items->report;
    const struct crossing *crossing = &report->crossing;
    terminal_print(terminal, STYLE_PLAIN, "memtrace: ");
    print_verdict(terminal, job, INDENT);
    if (crossing->is_found) {
        const char *call = holder_call(&crossing->holder);
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           intern_format("%s%s: %s%s%s", crossing_heading(report), crossing_caveat(crossing),
                                         holder_label(&crossing->holder), call ? intern_format(", in %s", call) : "",
                                         brief_writer(&crossing->holder, crossing->written_by)));
    }
    const struct holder *grower = growth_beside_crossing(report);
    const char *filler = grower ? brief_writer(grower, report->growth_written_by) : "";
    if (*filler)
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           intern_format("What kept growing: %s%s", row_label(grower), filler));
    if (report_has_hit_limit(report))
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           intern_format("%s: %s", holders_heading(report), largest_rows(&report->shown)));
    const finding_list *findings = &job->domains.items->findings;
    FOR_EACH (finding, findings) {
        bool is_relevant = finding->rank <= (report_has_hit_limit(report) ? FINDING_RANK_CAUSE : FINDING_RANK_SETUP);
        if (is_relevant && finding - findings->items < BRIEF_FINDINGS)
            terminal_paragraph(terminal, STYLE_PLAIN, INDENT, finding->message);
    }
    terminal_print(terminal, STYLE_PLAIN, "  Details: %s", details_command(report));
    terminal_end_line(terminal);
}

/* Between two rounds of a loop, what moved last may be any small row. The largest then says more. */
static const char *warned_holder(const struct report *report)
{
    const struct ledger *ledger = &report->ledger;
    const struct holder *row = report->growth.rows ? &report->growth.row
                               : report->next.is_found
                                   ? holders_find(&ledger->rows, row_key, row_key(&report->next.holder))
                                   : NULL;
    if (row && row->resident_bytes >= percent_of(ledger->bytes, NOTABLE_PERCENT))
        return intern_format(": %s is growing, and holds %s", row_label(row), SIZE(row->resident_bytes));
    row = ledger->rows.items;
    return ledger->rows.count ? intern_format(": %s holds the most, %s", row_label(row), SIZE(row->resident_bytes))
                              : "";
}

void render_warning(struct terminal *terminal, const struct report *report)
{
    const struct point *now = &report->usage.last;
    terminal_print(terminal, STYLE_PLAIN, "memtrace: warning: headroom is down to %s of %s, and falling%s. Details: %s",
                   SIZE(excess(now->limit_bytes, now->used_bytes)), SIZE(now->limit_bytes), warned_holder(report),
                   details_command(report));
    terminal_end_line(terminal);
}
