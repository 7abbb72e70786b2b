#include "render/html/page_data.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"
#include "memtrace/text.h"
#include "render/drawn_timeline.h"
#include "render/headline.h"
#include "render/mark_phrases.h"
#include "render/sentences.h"
#include "render/terminal.h"

enum {
    USUAL_ROWS = 10,
    MOST_ENTRIES = 20, /* of a moment */
    MOST_ROWS = 400,
    MOST_PROCESSES = 500,
    MOST_THREADS = 8,
    MOST_MARKS = 200, /* a tick for each few pixels */
    MOST_DOMAINS = 1000,
    MOST_DETAILED_DOMAINS = 100, /* of some 50 KB each */
    SKETCHED_DOMAINS = 256,
    SKETCH_POINTS = 48,
};

void page_text(struct json *json, const char *key, const char *text)
{
    char *safe = text ? terminal_safe(terminal_shorten(text, PAGE_NAME_COLUMNS)) : NULL;
    json_text(json, key, safe);
    free(safe);
}

void page_frame_fields(struct json *json, const struct frame *frame, bool with_source)
{
    const char *source = with_source ? source_text(&frame->source) : NULL;
    page_text(json, "name", frame->function ? frame->function : frame_place(frame));
    if (frame->function)
        page_text(json, "place", frame_place(frame));
    json_text(json, "role",
              frame_is_own(frame)                 ? "own"
              : frame->rank == FRAME_RANK_PROGRAM ? "program"
              : frame->rank == FRAME_RANK_RUNTIME ? "runtime"
                                                  : "library");
    if (source)
        page_text(json, "source", source);
}

static void write_row_fields(struct json *json, const struct holder *row)
{
    const struct frame *lead = row->stack && !row->name ? row->stack->lead : NULL;
    page_text(json, "label", row_label(row));
    page_text(json, "source", lead && frame_is_own(lead) ? source_text(&lead->source) : NULL);
}

static void write_series(struct json *json, const struct usage_series *usage)
{
    json_open(json, "series", '[');
    FOR_EACH (point, &usage->points) {
        json_open(json, NULL, '[');
        json_seconds(json, NULL, point->time_us);
        json_number(json, NULL, point->used_bytes);
        json_number(json, NULL, point->limit_bytes);
        json_number(json, NULL, point->cache_bytes);
        json_number(json, NULL, point->swap_bytes);
        json_close(json, ']');
    }
    json_close(json, ']');
}

/* Entries name their rows by rank. */
static void write_moments(struct json *json, const struct drawn_timeline *drawn, const size_t *ranks)
{
    json_open(json, "moments", '[');
    FOR_EACH (moment, &drawn->timeline.moments) {
        json_open(json, NULL, '{');
        json_seconds(json, "time_s", moment->time_us);
        json_number(json, "used_bytes", moment->used_bytes);
        json_open(json, "entries", '[');
        FOR_EACH (entry, &moment->entries) {
            if (entry - moment->entries.items >= MOST_ENTRIES || ranks[entry->row] >= MOST_ROWS)
                continue;
            json_open(json, NULL, '[');
            json_number(json, NULL, ranks[entry->row]);
            json_number(json, NULL, entry->resident_bytes);
            json_number(json, NULL, entry->asked_bytes);
            json_close(json, ']');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* A row that asked for much and touched little is shown too: it is what other profilers blame. */
static void write_focus(struct json *json, const struct report *report, const struct drawn_timeline *drawn,
                        const size_t *ranks, size_t top)
{
    const struct ledger *ledger = &report->shown;
    json_open(json, "focus", '{');
    page_text(json, "heading", holders_heading(report));
    json_number(json, "pid", report->question.pid);
    json_seconds(json, "time_s", report_shown_us(report));
    json_number(json, "used_bytes", ledger->bytes);
    json_signed(json, "unexplained_bytes", ledger->unexplained_bytes);
    json_open(json, "rows", '[');
    size_t count = 0;
    FOR_EACH (row, &ledger->rows) {
        bool is_large = count < (top ? top : USUAL_ROWS) &&
                        (top || row->resident_bytes >= percent_of(ledger->bytes, VISIBLE_PERCENT));
        bool is_decoy = !top && count < MOST_ENTRIES && row_asked_for_much(ledger, row);
        if (!is_large && !is_decoy && !row_has_crossed(report, row))
            continue;
        const uint32_t *index_plus_one = table_find(&drawn->timeline.indexes, row_key(row));
        count++;
        json_open(json, NULL, '{');
        write_row_fields(json, row);
        json_optional(json, "rank", index_plus_one, index_plus_one ? ranks[*index_plus_one - 1] : 0);
        json_number(json, "resident_bytes", row->resident_bytes);
        json_number(json, "requested_bytes", holder_asked_bytes(row));
        page_text(json, "remarks", row_remarks(report, row, true));
        json_bool(json, "crossed", row_has_crossed(report, row));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_number(json, "other_rows", ledger->rows.count - count);
    json_close(json, '}');
}

static void write_timeline(struct json *json, const struct report *report, size_t top)
{
    struct drawn_timeline drawn = drawn_timeline_of(report);
    size_t *ranks = allocate_zeroed(drawn.ranking.count + 1, sizeof *ranks);
    json_open(json, "rows", '[');
    for (size_t rank = 0; rank < drawn.ranking.count; rank++) {
        const struct holder *row = &drawn.timeline.rows.items[drawn.ranking.items[rank]];
        ranks[drawn.ranking.items[rank]] = rank;
        if (rank >= MOST_ROWS)
            continue;
        json_open(json, NULL, '{');
        write_row_fields(json, row);
        json_number(json, "most_bytes", row->resident_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
    write_moments(json, &drawn, ranks);
    write_focus(json, report, &drawn, ranks, top);
    free(ranks);
    drawn_timeline_free(&drawn);
}

static void write_event(struct json *json, const char *name, uint64_t time_us, bool is_fatal)
{
    json_open(json, NULL, '{');
    json_text(json, "name", name);
    json_seconds(json, "time_s", time_us);
    json_bool(json, "fatal", is_fatal);
    json_close(json, '}');
}

static void write_events(struct json *json, const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    json_open(json, "events", '[');
    FOR_EACH (kill, &report->facts.kills)
        if (report->outcome.kill && kill >= report->outcome.kill)
            write_event(json, "killed", kill->mark.time_us, true);
    if (crossing->is_found && crossing->is_refusal)
        write_event(json, "refused", crossing->time_us, true);
    else if (crossing->is_found && report->usage.is_over_limit && limit_is_unenforced(&report->limit))
        write_event(json, "over the limit", crossing->time_us, false);
    const struct early_signal_record *sent = report->early_signal.sent;
    if (sent)
        write_event(json, "signalled", sent->time_us, false);
    json_close(json, ']');
}

static void write_marks(struct json *json, const struct report *report)
{
    drawn_mark_list marks = marks_to_draw(report, MOST_MARKS);
    json_open(json, "marks", '[');
    FOR_EACH (mark, &marks) {
        json_open(json, NULL, '{');
        json_seconds(json, "time_s", mark->time_us);
        page_text(json, "text", mark->text);
        json_bool(json, "minor", mark->is_minor);
        json_close(json, '}');
    }
    json_close(json, ']');
    vector_free(&marks);
}

static void write_frames(struct json *json, const struct stack *stack)
{
    json_bool(json, "cut", stack && stack->is_cut);
    json_open(json, "frames", '[');
    for (size_t i = 0; stack && i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        json_open(json, NULL, '{');
        page_frame_fields(json, frame, true);
        page_text(json, "path", frame->file ? frame->file : frame->module);
        json_bool(json, "lead", frame == stack->lead);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_other_stack(struct json *json, const char *heading, const struct stack *stack)
{
    json_open(json, NULL, '{');
    page_text(json, "heading", heading);
    write_frames(json, stack);
    json_close(json, '}');
}

static void write_writer(struct json *json, const struct holder *holder, const struct stack *writer)
{
    struct item_write write = written_in_source(holder, writer);
    if (other_writer(holder, writer))
        write_other_stack(json, "It was being filled by", writer);
    else if (write.stack)
        write_other_stack(json, item_write_heading(write), write.stack);
}

static void write_other_stacks(struct json *json, const struct report *report)
{
    const struct holder *grower = growth_beside_crossing(report);
    json_open(json, "others", '[');
    write_writer(json, &report->crossing.holder, report->crossing.written_by);
    if (grower) {
        write_other_stack(json, "What kept growing", grower->stack);
        write_writer(json, grower, report->growth_written_by);
    }
    size_t count = 0;
    FOR_EACH (thread, &report->executing) {
        const char *activity = thread_activity_name(thread->activity);
        if (frame_is_own(thread->stack->lead) && count++ < MOST_THREADS)
            write_other_stack(json,
                              intern_format("Thread %" PRIu64 " of pid %" PRIu64 " was last seen%s%s at", thread->id,
                                            thread->pid, activity ? " " : "", activity ? activity : ""),
                              thread->stack);
    }
    json_close(json, ']');
}

static void write_crossing(struct json *json, const struct report *report)
{
    const struct holder *holder = &report->crossing.holder;
    if (!report->crossing.is_found) {
        json_null(json, "crossing");
        return;
    }
    const char *call = holder_call(holder);
    char *sentence =
        terminal_safe(call ? intern_format("In %s. %s", call, crossing_sentence(report)) : crossing_sentence(report));
    json_open(json, "crossing", '{');
    page_text(json, "heading", crossing_heading(report));
    page_text(json, "label", holder_label(holder));
    json_text(json, "sentence", sentence);
    write_frames(json, holder->stack);
    write_other_stacks(json, report);
    json_close(json, '}');
    free(sentence);
}

static const char *end_of(const struct process *process)
{
    if (process->is_victim)
        return "OOM-killed";
    if (!process->has_ended)
        return "not in this trace";
    return process->has_status || process_was_signaled(process) ? process_end_phrase(process) : "yes";
}

static void write_processes(struct json *json, const struct report *report)
{
    process_list list = {0};
    FOR_EACH (process, &report->facts.processes)
        if (process_is_of_job(process))
            vector_push(&list, *process);
    vector_sort(&list, process_compare_notability);
    json_number(json, "process_count", list.count + report->facts.omitted_processes);
    list.count = min_u64(list.count, MOST_PROCESSES);
    json_open(json, "processes", '[');
    FOR_EACH (process, &list) {
        json_open(json, NULL, '{');
        json_number(json, "pid", process->pid);
        json_optional(json, "rank", process->rank_plus_one, process->rank_plus_one - 1);
        page_text(json, "command", process->command);
        json_number(json, "peak_bytes", process->peak_bytes);
        json_seconds(json, "start_s", process->start_us);
        json_seconds(json, "end_s", process->has_ended ? process->end_us : report->facts.end.time_us);
        json_bool(json, "killed", process->is_victim);
        json_text(json, "end", end_of(process));
        json_close(json, '}');
    }
    json_close(json, ']');
    vector_free(&list);
}

/* The highest use in each stretch of the run, in percent of the limit. */
static void write_sketch(struct json *json, const struct report *report)
{
    const point_list *series = &report->usage.points;
    uint64_t last_bytes = 0;
    json_open(json, "sketch", '[');
    for (size_t stretch = 1, next = 0; stretch <= SKETCH_POINTS; stretch++) {
        uint64_t end_us = scale(report->usage.last.time_us, stretch, SKETCH_POINTS), most_bytes = 0;
        for (; next < series->count && series->items[next].time_us <= end_us; next++)
            most_bytes = max_u64(most_bytes, last_bytes = series->items[next].used_bytes);
        json_number(json, NULL, min_u64(scale(100, max_u64(most_bytes, last_bytes), report->limit.bytes), 100));
    }
    json_close(json, ']');
}

/* Those that died come first. --pid is about one process, and so about one domain. */
bool page_details(const struct job *job, size_t place)
{
    const struct report *report = job->domains.items[place].report;
    return !place || (place < MOST_DETAILED_DOMAINS && report_has_died(report) && !report->question.pid);
}

static void write_details(struct json *json, const struct report *report, size_t top)
{
    json_number(json, "limit_bytes", report->limit.bytes);
    json_bool(json, "address_space", limit_is_address_space(&report->limit));
    json_number(json, "peak_bytes", report->peak.bytes);
    json_seconds(json, "peak_s", report->peak.time_us);
    json_seconds(json, "duration_s", report->facts.end.time_us);
    write_series(json, &report->usage);
    write_timeline(json, report, top);
    write_events(json, report);
    write_marks(json, report);
    write_crossing(json, report);
    page_flame(json, report);
    write_processes(json, report);
}

static void write_domains(struct json *json, const struct job *job, size_t top)
{
    json_number(json, "domain_count", job->domains.count);
    json_open(json, "domains", '[');
    for (size_t i = 0; i < min_u64(job->domains.count, MOST_DOMAINS); i++) {
        const struct report *report = job->domains.items[i].report;
        struct headline headline = headline_of(report);
        json_open(json, NULL, '{');
        page_text(json, "job", job_name(report));
        page_text(json, "host", report_host(report));
        json_number(json, "peak_bytes", report->peak.bytes);
        json_number(json, "limit_bytes", report->limit.bytes);
        json_text(json, "verdict", headline.title);
        json_bool(json, "bad", headline.tone == TONE_BAD);
        page_text(json, "largest", report->peak.rows.count ? holder_label(report->peak.rows.items) : "");
        if (i < SKETCHED_DOMAINS)
            write_sketch(json, report);
        json_bool(json, "dead", report_has_died(report));
        if (i && page_details(job, i)) {
            json_open(json, "details", '{');
            write_details(json, report, top);
            json_close(json, '}');
        }
        json_close(json, '}');
    }
    json_close(json, ']');
}

void page_data_write(FILE *out, const struct job *job, size_t top)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_number(&json, "top", top ? top : USUAL_ROWS);
    write_details(&json, job->domains.items->report, top);
    write_domains(&json, job, top);
    json_close(&json, '}');
}
