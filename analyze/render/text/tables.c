#include "render/text/tables.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"
#include "memtrace/units.h"
#include "render/sentences.h"
#include "render/text/columns.h"

enum { USUAL_PROCESSES = 8, USUAL_DOMAINS = 20 };

static const char *end_of(const struct process *process)
{
    if (process->is_victim)
        return "OOM-killed";
    return process->signal                 ? signal_name(process->signal)
           : process->has_status           ? intern_format("exit %" PRIu64, process->exit_code)
           : process_was_signaled(process) ? "signalled"
                                           : "";
}

static const char *rank_of(const struct process *process)
{
    return process->rank_plus_one ? intern_format("%" PRIu64, process->rank_plus_one - 1) : "";
}

/* A worker's command line is its parent's, or one that a library has put together. */
static const char *title_of(const struct process *process)
{
    return process->role > PROCESS_ROLE_RANK ? process_role_phrase(process) : process->command;
}

bool render_processes(struct terminal *terminal, const struct report *report, size_t top)
{
    process_list notable = {0};
    bool has_ranks = has_many_ranks(&report->facts);
    FOR_EACH (process, &report->facts.processes) {
        bool is_rank = has_ranks && (process->flags & PROCESS_COMMAND) && process->rank_plus_one;
        if (process_is_of_job(process) &&
            (process->is_victim || is_rank ||
             process->peak_bytes >= max_u64(percent_of(report->peak.bytes, NOTABLE_PERCENT), TRIFLE_BYTES)))
            vector_push(&notable, *process);
    }
    vector_sort(&notable, process_compare_notability);
    table_rows rows = {0};
    vector_push(&rows, (struct table_row){{"pid", "rank", "peak RSS", "end", "command"}, STYLE_DIM});
    FOR_EACH (process, &notable)
        if (rows.count <= (top ? top : USUAL_PROCESSES))
            vector_push(&rows,
                        (struct table_row){{intern_format("%" PRIu64, process->pid), has_ranks ? rank_of(process) : "",
                                            intern_text(SIZE(process->peak_bytes)), end_of(process), title_of(process)},
                                           process->is_victim ? STYLE_BAD : STYLE_PLAIN});
    bool is_shown = notable.count > 1;
    if (is_shown) {
        terminal_end_line(terminal);
        terminal_paragraph(terminal, STYLE_BOLD, 0, "Processes");
        print_table(terminal, &rows,
                    (const enum alignment[]){ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_LEFT, ALIGN_LEFT}, 5);
        print_rest(terminal, notable.count, &rows);
    }
    vector_free(&notable);
    vector_free(&rows);
    return is_shown;
}

/* A rank is shown by its victim, or else by its largest process. */
struct rank {
    const struct process *process;
    const char *node;
};

static int notable_rank_first(const void *a, const void *b)
{
    return process_compare_notability(((const struct rank *)a)->process, ((const struct rank *)b)->process);
}

/* The ranks of the first domain's job, on all its nodes. On one node, the table of processes shows them. */
static void render_ranks(struct terminal *terminal, const struct job *job, size_t top)
{
    const struct report *first = job->domains.items->report;
    struct table by_number = TABLE_OF(struct rank);
    bool has_many_nodes = false;
    FOR_EACH (domain, &job->domains) {
        const struct job_record *own = &domain->report->facts.job;
        if (own->job_id != first->facts.job.job_id || own->array_task != first->facts.job.array_task ||
            own->restart != first->facts.job.restart)
            continue;
        has_many_nodes |= report_host(domain->report) != report_host(first);
        FOR_EACH (process, &domain->report->facts.processes) {
            struct rank *rank = process->rank_plus_one ? table_at(&by_number, process->rank_plus_one) : NULL;
            if (rank && (!rank->process || process_compare_notability(process, rank->process) < 0))
                *rank = (struct rank){process, report_host(domain->report)};
        }
    }
    VECTOR(struct rank) ranks = {0};
    TABLE_FOR_EACH (struct rank, rank, &by_number)
        vector_push(&ranks, *rank);
    vector_sort(&ranks, notable_rank_first);
    table_rows rows = {0};
    vector_push(&rows, (struct table_row){{"rank", "node", "peak RSS", "end", "command"}, STYLE_DIM});
    FOR_EACH (rank, &ranks)
        if (rows.count <= (top ? top : USUAL_PROCESSES))
            vector_push(&rows, (struct table_row){{rank_of(rank->process), rank->node,
                                                   intern_text(SIZE(rank->process->peak_bytes)), end_of(rank->process),
                                                   rank->process->command},
                                                  rank->process->is_victim ? STYLE_BAD : STYLE_PLAIN});
    if (has_many_nodes && ranks.count > 1) {
        terminal_end_line(terminal);
        terminal_paragraph(terminal, STYLE_BOLD, 0, "Ranks");
        print_table(terminal, &rows,
                    (const enum alignment[]){ALIGN_RIGHT, ALIGN_LEFT, ALIGN_RIGHT, ALIGN_LEFT, ALIGN_LEFT}, 5);
        print_rest(terminal, ranks.count, &rows);
    }
    table_free(&by_number);
    vector_free(&ranks);
    vector_free(&rows);
}

static const char *ranks_of(const struct report *report)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    FOR_EACH (process, &report->facts.processes) {
        lowest = process->rank_plus_one ? min_u64(lowest, process->rank_plus_one) : lowest;
        highest = max_u64(highest, process->rank_plus_one);
    }
    return !highest            ? ""
           : lowest == highest ? intern_format("%" PRIu64, lowest - 1)
                               : intern_format("%" PRIu64 "-%" PRIu64, lowest - 1, highest - 1);
}

static const char *advice_cell(const struct domain *domain)
{
    uint64_t bytes = domain->neediest->report->advice.mem_bytes;
    return bytes ? intern_text(format_mem_option(bytes).text) : "unknown";
}

static struct table_row row_of(const struct job *job, const struct domain *domain)
{
    const struct report *report = domain->report;
    static const char *const outcomes[] = {"completed",         "failed",    "signalled", "OUT OF MEMORY",
                                           "allocation failed", "incomplete"};

    return (struct table_row){{job_name(report), report_host(report), job->has_unlike_jobs ? "" : ranks_of(report),
                               intern_text(SIZE(report->peak.bytes)), intern_text(SIZE(report->limit.bytes)),
                               intern_text(format_percent(report->peak.bytes, report->limit.bytes).text),
                               report->outcome.is_running                      ? "running"
                               : report->cancellation && !report->outcome.kill ? cancellation_name(report->cancellation)
                                                                               : outcomes[report->outcome.kind],
                               job->has_unlike_jobs ? advice_cell(domain) : "",
                               report->peak.rows.count ? holder_label(report->peak.rows.items) : ""},
                              report_has_hit_limit(report) ? STYLE_BAD : STYLE_PLAIN};
}

void render_domains(struct terminal *terminal, const struct job *job, size_t top)
{
    table_rows rows = {0};
    size_t killed = 0;
    vector_push(&rows, (struct table_row){
                           {"job", "node", "ranks", "peak", "limit", "used", "outcome", "ask for", "largest holder"},
                           STYLE_DIM});
    FOR_EACH (domain, &job->domains) {
        killed += domain->report->outcome.kill != NULL;
        if (rows.count <= (top ? top : USUAL_DOMAINS))
            vector_push(&rows, row_of(job, domain));
    }
    const char *extent = job->has_unlike_jobs ? intern_format("of %zu jobs that are not all alike", job->job_count)
                                              : intern_format("under %zu limit%s", job->domains.count,
                                                              job->domains.count == 1 ? "" : "s");
    terminal_paragraph(terminal, STYLE_BOLD, 0,
                       intern_format("%zu traces %s%s. This report details the first row.", job->trace_count, extent,
                                     killed ? intern_format(", %zu out of memory", killed) : ""));
    print_table(terminal, &rows,
                (const enum alignment[]){ALIGN_LEFT, ALIGN_LEFT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT, ALIGN_RIGHT,
                                         ALIGN_LEFT, ALIGN_RIGHT, ALIGN_LEFT},
                MOST_COLUMNS);
    print_rest(terminal, job->domains.count, &rows);
    vector_free(&rows);
    render_ranks(terminal, job, top);
}
