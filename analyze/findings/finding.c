#include "findings/finding.h"

#include "explain/call.h"
#include "explain/heap_fit.h"
#include "explain/verdict.h"
#include "run/heap_flags.h"

enum { NEARLY_ALL_PERCENT = 95 }; /* beyond this, a second figure would only repeat the first */

static bool comes_before(const struct finding *first, const struct finding *second)
{
    if (first->rank != second->rank)
        return first->rank < second->rank;
    return first->bytes != second->bytes ? first->bytes > second->bytes : first->id < second->id;
}

static void insert(finding_list *found, struct finding finding)
{
    struct finding *at = vector_push(found, finding);
    for (; at > found->items && comes_before(&finding, at - 1); at--)
        at[0] = at[-1];
    *at = finding;
}

void finding_add(finding_list *found, enum finding_id id, enum finding_rank rank, uint64_t bytes, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_text_list(format, arguments);
    va_end(arguments);
    insert(found, (struct finding){.id = id, .rank = rank, .bytes = bytes, .message = intern_text(message)});
    free(message);
}

void finding_add_cured(finding_list *found, struct finding finding, struct cure cure)
{
    finding.message = cure.text ? intern_format("%s %s", finding.message, cure.text) : finding.message;
    finding.source = cure.source;
    insert(found, finding);
}

void query_set_process(struct cure_query *query, const struct process *process)
{
    struct heap_flag flag = process ? heap_flag_of(process, 0) : (struct heap_flag){0};
    query->process = process;
    query->facts[MOST_QUERY_FACTS - 2] = flag.text && !flag.is_default ? "flag-set" : NULL;
}

struct cure_query query_about(const struct report *report, enum finding_id mechanism, const struct holder *row)
{
    const struct ledger *ledger = &report->ledger;
    struct cure_query query = {.mechanism = mechanism,
                               .processes = &report->facts.processes,
                               .limit_bytes = report->limit.bytes,
                               .mem_bytes = report->advice.mem_bytes};
    query_set_process(&query, row && row->pid ? report_process(report, row->pid) : report->outcome.command);
    if (!row)
        return query;
    query.facts[MOST_QUERY_FACTS - 1] = holder_fact(row);
    query.held_bytes = row->resident_bytes;
    query.room_bytes = excess(report->limit.bytes, excess(ledger->bytes, row->resident_bytes));
    query.program_room_bytes = query.process && row->processes == 1 ? heap_room_bytes(report, query.process) : 0;
    cure_query_add(&query, row->stack);
    FOR_EACH (holder, &ledger->holders)
        if (row_key(holder) == row_key(row) &&
            holder->resident_bytes >= percent_of(row->resident_bytes, NOTABLE_PERCENT))
            cure_query_add(&query, holder->stack);
    cure_query_add(&query, call_find(ledger, &report->usage, row).stack);
    return query;
}

struct cure_query query_about_process(const struct report *report, enum finding_id mechanism,
                                      const struct process *process)
{
    struct cure_query query = query_about(report, mechanism, NULL);
    query_set_process(&query, process);
    query.facts[0] = process->phrase.kind ? process->phrase.name : NULL;
    query.room_bytes = heap_room_bytes(report, process);
    return query;
}

const struct finding *finding_with(const finding_list *found, enum finding_id id)
{
    FOR_EACH (finding, found)
        if (finding->id == id)
            return finding;
    return NULL;
}

uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent)
{
    uint64_t bytes = ledger_kind_bytes(&report->ledger, kind);
    return bytes >= max_u64(percent_of(report->ledger.bytes, least_percent), TRIFLE_BYTES) ? bytes : 0;
}

const char *describe_share(const struct report *report, uint64_t bytes)
{
    return intern_format("%s (%s of the job's memory)", SIZE(bytes), format_percent(bytes, report->ledger.bytes).text);
}

const char *describe_part(uint64_t part_bytes, uint64_t whole_bytes)
{
    return part_bytes > percent_of(whole_bytes, NEARLY_ALL_PERCENT) ? "nearly all" : intern_text(SIZE(part_bytes));
}

void findings_drop(finding_list *findings, enum finding_id id)
{
    size_t kept = 0;
    FOR_EACH (finding, findings)
        if (finding->id != id)
            findings->items[kept++] = *finding;
    findings->count = kept;
}

bool worth_acting_on(const struct report *report, uint64_t bytes)
{
    return report_is_pressed(report) || failed_for_memory(report) ||
           bytes >= max_u64(percent_of(report->ledger.bytes, MOST_PERCENT), WORTH_SAVING_BYTES);
}
