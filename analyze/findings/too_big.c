/* Work that has an end, and does not fit. */
#include "findings/finders.h"

#include "explain/call.h"
#include "explain/verdict.h"
#include "ledger/gatherers.h"

enum { MULTIPLIED_TIMES = 4 }; /* a copy or a conversion makes less of its input than this */

static uint64_t claim_of(const struct holder *row)
{
    return holder_will_be_filled(row) ? max_u64(row->requested_bytes, row->resident_bytes) : row->resident_bytes;
}

static bool is_work(const struct holder *row)
{
    return row &&
           (row->kind <= KIND_BRK || row->kind == KIND_STATIC || row->kind == KIND_THREAD_STACKS ||
            (row->kind == KIND_OTHER_PROCESSES && row->pid)) &&
           row->subject != SUBJECT_UNSAMPLED;
}

/* The crossing, unless it was only the last straw. */
static const struct holder *culprit_of(const struct report *report)
{
    const struct holder *stop = report_stopping_row(report),
                        *largest = report->ledger.rows.count ? report->ledger.rows.items : NULL;
    bool is_large = is_work(stop) && (report->crossing.is_refusal ? stop->requested_bytes : claim_of(stop)) >=
                                         percent_of(report->ledger.bytes, CAUSE_PERCENT);
    if (is_large || (is_work(stop) && call_find(&report->ledger, &report->usage, stop).held_bytes >=
                                          percent_of(report->ledger.bytes, CAUSE_PERCENT)))
        return stop;
    return is_work(largest) && largest->resident_bytes >= percent_of(report->ledger.bytes, CAUSE_PERCENT) ? largest
                                                                                                          : NULL;
}

/* What the user's other lines hold, which is all that the step can have been given. */
static uint64_t input_bytes(const struct report *report, const struct holder *step)
{
    uint64_t bytes = 0;
    FOR_EACH (row, &report->ledger.rows)
        if (row_key(row) != row_key(step) && row->stack && frame_is_own(row->stack->lead) && !holder_is_import(row))
            bytes += row->resident_bytes;
    return bytes;
}

/* How many threads may each have a part of the row; 0 unless they are several. */
static size_t threads_at_once(const struct report *report, const struct holder *row)
{
    size_t threads = row->blocks > 1 && row->processes == 1 ? call_count_threads(&report->ledger, row) : 0;
    threads = max_u64(threads, holder_threads(row));
    return threads > 1 ? threads : 0;
}

static bool is_written_file(const struct report *report, const struct holder *row)
{
    uint64_t bytes = 0;
    FOR_EACH (holder, &report->ledger.holders)
        bytes += row_key(holder) == row_key(row) && holder_is_written_file(holder) ? holder->resident_bytes : 0;
    return bytes > percent_of(claim_of(row), 100 - CAUSE_PERCENT);
}

/* The function that was seen to fill the stacks from within a call of itself, or NULL. */
static const char *recursion_in(const struct report *report, const struct holder *stacks)
{
    const struct stack *writer =
        row_key(stacks) == row_key(&report->crossing.holder) ? report->crossing.written_by : NULL;
    for (size_t i = writer ? writer->count : 0; i-- && &writer->frames[i] > writer->lead;)
        if (!writer->frames[i].is_inlined && writer->frames[i].function == writer->lead->function)
            return writer->lead->function;
    return NULL;
}

static const char *diagnosis_of_stacks(const struct report *report, const struct holder *row)
{
    const char *function = recursion_in(report, row), *share = describe_share(report, row->resident_bytes);
    const char *held = row->blocks > 1 ? intern_format("The stacks of %" PRIu64 " threads held %s", row->blocks, share)
                                       : intern_format("The stack held %s", share);
    return function ? intern_format("%s, and %s was calling itself.", held, function) : intern_format("%s.", held);
}

static const char *fact_of(const struct report *report, const struct holder *row)
{
    if (row->kind == KIND_THREAD_STACKS)
        return recursion_in(report, row) ? "recursion" : row->blocks > row->processes ? "stacks" : "one-stack";
    if (is_written_file(report, row))
        return "written-file";
    return row->blocks <= 1 && holder_will_be_filled(row) ? "one-block"
           : threads_at_once(report, row)                 ? "threads"
                                                          : NULL;
}

static const char *diagnosis_of(const struct report *report, const struct holder *row, const struct call *call)
{
    const struct crossing *crossing = &report->crossing;
    bool has_crossed = crossing->is_found && row_key(row) == row_key(&crossing->holder);
    if (row->kind == KIND_THREAD_STACKS)
        return diagnosis_of_stacks(report, row);
    if (is_written_file(report, row))
        return intern_format("%s mapped files privately, and the job wrote to %s of them.", row_label(row),
                             SIZE(row->resident_bytes));
    if (has_crossed &&
        (crossing->is_refusal ||
         (holder_will_be_filled(row) && crossing->block_bytes > percent_of(claim_of(row), 100 - NOTABLE_PERCENT))))
        return intern_format("%s asked for %s at once.", row_label(row), SIZE(crossing->block_bytes));
    if (row->blocks == 1 && holder_will_be_filled(row) &&
        row->room_bytes >= percent_of(row->requested_bytes, NOTABLE_PERCENT))
        return intern_format("%s asked for %s at once, and %s of it had been written.", row_label(row),
                             SIZE(row->requested_bytes), SIZE(row->resident_bytes));
    if (holder_has_long_tail(row))
        return intern_format(
            "%s held %s. Pid %" PRIu64 " had %s of that, where %" PRIu64 " other processes had about %s each.",
            row_label(row), describe_share(report, row->resident_bytes), row->pid, SIZE(row->largest_bytes),
            row->minor_processes, SIZE(row->minor_bytes / row->minor_processes));
    size_t lines = gatherers_count_lines(&report->ledger, row), threads = threads_at_once(report, row);
    if (lines > 1)
        return intern_format("%s held %s, which %zu lines below it had asked for.", row_label(row),
                             describe_share(report, row->resident_bytes), lines);
    if (holder_threads(row))
        return intern_format("%s held %s: one block for each of %" PRIu64 " threads%s.", row_label(row),
                             describe_share(report, row->resident_bytes), holder_threads(row),
                             row->processes > 1 ? " in a process" : "");
    if (threads)
        return intern_format("%s held %s, and %zu threads were seen in that function at once.", row_label(row),
                             describe_share(report, row->resident_bytes), threads);
    if (call->line) {
        const char *name = call->is_step ? NULL : holder_call(row);
        return intern_format("One call%s%s at %s held %s, and was still running.", name ? " of " : "", name ? name : "",
                             frame_place(call->line), SIZE(call->held_bytes));
    }
    /* An address in a stripped tool tells its user nothing. */
    const struct process *tool = row->stack && !row->name && !row->stack->lead->function && row->processes == 1
                                     ? report_process(report, row->pid)
                                     : NULL;
    if (tool)
        return intern_format("%s held %s.", process_program(tool),
                             describe_share(report, ledger_process_bytes(&report->ledger, row->pid)));
    return intern_format("%s held %s%s.", row_label(row), describe_share(report, row->resident_bytes),
                         has_crossed || report->focus == FOCUS_PEAK ? "" : ", which left no room for what came next");
}

static bool was_too_big(const struct report *report)
{
    bool has_other_cause = report->is_set_too_high || report->growth.reading >= GROWTH_UNCLEAR ||
                           failed_on_mappings(report) ||
                           (report->outcome.refused && report->outcome.refused->refusal.is_thread_stack);
    return !has_other_cause && (report->crossing.is_found || report_kill_is_at_limit(report) ||
                                report->verdict == VERDICT_OVER_REQUEST || report->verdict == VERDICT_STALLED);
}

/* It weighs as its largest holder, and so gives way to any other cause. */
static void add_sum_of_many(const struct report *report, finding_list *found)
{
    const struct holder *largest = NULL;
    uint64_t bytes = 0, count = 0;
    FOR_EACH (row, &report->ledger.rows) {
        if (bytes > percent_of(report->ledger.bytes, 100 - CAUSE_PERCENT) || !is_work(row) || holder_is_import(row))
            continue;
        largest = largest ? largest : row;
        bytes += row->resident_bytes;
        count++;
    }
    if (largest && bytes >= max_u64(percent_of(report->ledger.bytes, MOST_PERCENT), TRIFLE_BYTES))
        finding_add(found, FINDING_TOO_BIG, FINDING_RANK_CAUSE, largest->resident_bytes,
                    "No one holder is the cause: %" PRIu64 " holders of up to %s each came to %s. %s", count,
                    SIZE(largest->resident_bytes), describe_share(report, bytes),
                    largest->kind == KIND_STATIC
                        ? "Static arrays are sized when the program is built: build it for a smaller problem, or ask "
                          "for more memory."
                        : "Free each as soon as the job is done with it, or ask for more memory.");
}

void find_too_big(const struct report *report, finding_list *found)
{
    if (!was_too_big(report))
        return;
    const struct holder *row = culprit_of(report);
    if (!row) {
        add_sum_of_many(report, found);
        return;
    }
    struct call call = call_find(&report->ledger, &report->usage, row);
    bool is_refused = report->crossing.is_refusal && row == report_stopping_row(report);
    uint64_t bytes = max_u64(is_refused ? row->requested_bytes : claim_of(row), call.held_bytes),
             given_bytes = input_bytes(report, row);
    /* Where several processes have the row, it is weighed against their finding, which counts only what is in RAM. */
    uint64_t weight_bytes = row->processes > 1 && !is_refused ? row->resident_bytes : bytes;

    /* Figures alone cannot tell a step that multiplies its input from one that reads or makes its own. */
    struct cure_query query = query_about(report, FINDING_MULTIPLIED, row);
    struct cure cure = bytes / MULTIPLIED_TIMES >= given_bytes ? cure_find(&query, NULL) : (struct cure){0};
    if (cure.text) {
        const char *diagnosis =
            intern_format("One step at %s %s %s, where your other lines held %s.", row_label(row),
                          bytes > max_u64(row->resident_bytes, call.held_bytes) ? "asked for" : "had taken",
                          SIZE(bytes), given_bytes < MIB ? "under 1 MiB" : SIZE(given_bytes));
        finding_add_cured(found, (struct finding){FINDING_MULTIPLIED, FINDING_RANK_CAUSE, bytes, .message = diagnosis},
                          cure);
        return;
    }
    query.mechanism = FINDING_TOO_BIG;
    query.facts[0] = fact_of(report, row);
    /* A loop that keeps a part of each record of its input has an end, and yet the cure of a leak. */
    query.is_also_growth = report->advice.evidence == EVIDENCE_INPUT && !call.line;
    /* The finding on a stall has already said to ask for more. */
    cure = cure_find(&query, report->verdict == VERDICT_STALLED
                                 ? NULL
                                 : "Ask for more memory, or give it less to work on at a time.");
    if (cure.text)
        finding_add_cured(found,
                          (struct finding){FINDING_TOO_BIG, FINDING_RANK_CAUSE, weight_bytes,
                                           .message = diagnosis_of(report, row, &call)},
                          cure);
}
