/* Chrome's trace event format. Each limit is a process with counters, and each of the job's processes is a thread. */
#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"
#include "render/drawn_timeline.h"
#include "render/export/exports.h"
#include "render/headline.h"
#include "render/json_writer.h"
#include "render/sentences.h"

struct track {
    struct json *json;
    const struct report *report;
    uint64_t pid;
    uint64_t offset_us; /* of its trace's start from the earliest */
};

/* The caller adds fields, and closes the event. */
static void open_event(const struct track *track, const char *phase, const char *name, uint64_t tid, uint64_t time_us)
{
    json_open(track->json, NULL, '{');
    json_text(track->json, "ph", phase);
    json_text(track->json, "name", name);
    json_number(track->json, "pid", track->pid);
    json_number(track->json, "tid", tid);
    json_number(track->json, "ts", track->offset_us + time_us);
}

static void close_with_text(const struct track *track, const char *key, const char *text)
{
    json_open(track->json, "args", '{');
    json_text(track->json, key, text);
    json_close(track->json, '}');
    json_close(track->json, '}');
}

static void write_counter(const struct track *track, const char *name, uint64_t time_us, int64_t bytes)
{
    open_event(track, "C", name, 0, time_us);
    json_open(track->json, "args", '{');
    json_signed(track->json, "bytes", bytes);
    json_close(track->json, '}');
    json_close(track->json, '}');
}

static void write_instant(const struct track *track, const char *name, uint64_t time_us, const char *detail)
{
    open_event(track, "i", name, 0, time_us);
    json_text(track->json, "s", "p");
    close_with_text(track, "detail", detail);
}

static void write_series(const struct track *track)
{
    FOR_EACH (point, &track->report->usage.points) {
        write_counter(track, "used", point->time_us, (int64_t)point->used_bytes);
        write_counter(track, "limit", point->time_us, (int64_t)point->limit_bytes);
        write_counter(track, "headroom", point->time_us, (int64_t)(point->limit_bytes - point->used_bytes));
        write_counter(track, "cache", point->time_us, (int64_t)point->cache_bytes);
        write_counter(track, "dirty cache", point->time_us, (int64_t)point->dirty_bytes);
        write_counter(track, "swap", point->time_us, (int64_t)point->swap_bytes);
    }
}

static void write_holders(const struct track *track, size_t top)
{
    struct drawn_timeline drawn = drawn_timeline_of(track->report);
    for (size_t rank = 0; rank < min_u64(top, drawn.ranking.count); rank++) {
        const char *name = intern_format("held by %s", drawn_row_label(&drawn, rank));
        FOR_EACH (moment, &drawn.timeline.moments)
            write_counter(track, name, moment->time_us,
                          (int64_t)moment_entry(moment, drawn.ranking.items[rank]).resident_bytes);
    }
    drawn_timeline_free(&drawn);
}

/* Nodes may use the same pids, and a long job uses them again, so threads are numbered here. */
static void write_processes(const struct track *track, uint64_t *last_tid)
{
    const struct facts *facts = &track->report->facts;
    FOR_EACH (process, &facts->processes) {
        if (!process_is_of_job(process))
            continue;
        open_event(track, "M", "thread_name", ++*last_tid, 0);
        close_with_text(track, "name", intern_format("%s (pid %" PRIu64 ")", process_program(process), process->pid));
        open_event(track, "X", process->command, *last_tid, process->start_us);
        json_number(track->json, "dur",
                    excess(process->has_ended ? process->end_us : facts->end.time_us, process->start_us));
        json_open(track->json, "args", '{');
        json_number(track->json, "pid", process->pid);
        json_number(track->json, "peak_rss_bytes", process->peak_bytes);
        json_bool(track->json, "oom_killed", process->is_victim);
        json_close(track->json, '}');
        json_close(track->json, '}');
    }
}

/* One slice for each stretch in which the job was seen at one line. */
static void write_running_lines(const struct track *track, uint64_t *last_tid)
{
    const struct moment *moments = track->report->timeline.moments.items;
    size_t count = track->report->timeline.moments.count;
    uint64_t tid = 0;
    for (size_t first = 0, next = 1; first < count; first = next++) {
        const struct stack *stack = moments[first].running;
        if (!stack)
            continue;
        while (next < count && moments[next].running &&
               frame_key(moments[next].running->lead) == frame_key(stack->lead))
            next++;
        if (!tid) {
            open_event(track, "M", "thread_name", tid = ++*last_tid, 0);
            close_with_text(track, "name", "executing");
        }
        open_event(track, "X", frame_title(stack->lead), tid, moments[first].time_us);
        json_number(track->json, "dur", excess(moments[next - (next == count)].time_us, moments[first].time_us));
        close_with_text(track, "source", source_text(&stack->lead->source));
    }
}

/* Each process that makes marks has a thread for them, in which one lasts until the next. */
static void write_marks(const struct track *track, uint64_t *last_tid)
{
    struct lane {
        uint64_t tid, until_us;
    };
    const struct facts *facts = &track->report->facts;
    struct table lanes = TABLE_OF(struct lane);
    FOR_EACH (process, &facts->processes)
        ((struct lane *)table_at(&lanes, process->pid + 1))->until_us = process->has_ended ? process->end_us : 0;
    for (size_t i = facts->marks.count; i--;) {
        const struct job_mark *mark = &facts->marks.items[i];
        struct lane *lane = table_at(&lanes, mark->pid + 1);
        if (!lane->tid) {
            *lane = (struct lane){++*last_tid, lane->until_us ? lane->until_us : facts->end.time_us};
            open_event(track, "M", "thread_name", lane->tid, 0);
            close_with_text(track, "name", intern_format("marks of pid %" PRIu64, mark->pid));
        }
        open_event(track, "X", mark->text, lane->tid, mark->time_us);
        json_number(track->json, "dur", excess(lane->until_us, mark->time_us));
        close_with_text(track, "mark", mark->text);
        lane->until_us = mark->time_us;
    }
    table_free(&lanes);
}

static void write_events(const struct track *track)
{
    const struct report *report = track->report;
    const struct crossing *crossing = &report->crossing;
    struct headline headline = headline_of(report);
    write_instant(track, "peak", report->peak.time_us,
                  report->peak.rows.count ? holder_label(report->peak.rows.items) : NULL);
    if (crossing->is_found)
        write_instant(track, crossing->is_refusal ? "allocation refused" : "limit crossed", crossing->time_us,
                      intern_format("%s. %s", holder_label(&crossing->holder), crossing_sentence(report)));
    if (crossing->written_by)
        write_instant(track, "written by", crossing->time_us, frame_title(crossing->written_by->lead));
    FOR_EACH (sent, &report->facts.early_signals)
        write_instant(track, intern_format("%s sent", signal_name(sent->signal)), sent->time_us,
                      intern_format("to pid %" PRIu64, sent->pid));
    FOR_EACH (kill, &report->facts.kills)
        write_instant(track, "OOM kill", kill->mark.time_us, kill == report->outcome.kill ? headline.sentence : NULL);
    write_instant(track, headline.title, report->facts.end.time_us, headline.sentence);
}

void render_perfetto(FILE *out, const struct job *job, size_t top)
{
    uint64_t earliest_unix_us = UINT64_MAX, last_tid = job->domains.count;
    FOR_EACH (domain, &job->domains)
        earliest_unix_us = min_u64(earliest_unix_us, domain->report->facts.header.start_unix_us);
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_text(&json, "displayTimeUnit", "ms");
    json_open(&json, "traceEvents", '[');
    FOR_EACH (domain, &job->domains) {
        const struct report *report = domain->report;
        struct track track = {&json, report, (uint64_t)(domain - job->domains.items) + 1,
                              report->facts.header.start_unix_us - earliest_unix_us};
        open_event(&track, "M", "process_name", 0, 0);
        close_with_text(&track, "name", intern_format("%s, %s", job_title(report), report_host(report)));
        write_series(&track);
        if (domain == job->domains.items)
            write_holders(&track, top ? top : EXPORTED_HOLDERS);
        write_processes(&track, &last_tid);
        write_running_lines(&track, &last_tid);
        write_marks(&track, &last_tid);
        write_events(&track);
    }
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', out);
}
