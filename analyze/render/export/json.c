#include "render/export/json.h"

#include "base/intern.h"
#include "explain/verdict.h"
#include "render/export/json_events.h"
#include "render/json_advice.h"
#include "symbols/library_call.h"

enum { SCHEMA = 1 };

static void write_frame(struct json *json, const struct frame *frame)
{
    json_open(json, NULL, '{');
    json_text(json, "function", frame->function);
    json_text(json, "file", frame->file);
    json_optional(json, "line", frame->line, frame->line);
    json_text(json, "language", frame_language_name(frame));
    json_text(json, "module", frame->module);
    json_optional(json, "offset", frame->module, frame->offset);
    json_bool(json, "inlined", frame->is_inlined);
    json_optional(json, "cell", frame->cell, frame->cell);
    json_bool(json, "own", frame_is_own(frame));
    json_close(json, '}');
}

static void write_stack(struct json *json, const char *key, const struct stack *stack)
{
    json_open(json, key, '[');
    for (size_t i = 0; stack && i < stack->count; i++)
        write_frame(json, &stack->frames[i]);
    json_close(json, ']');
}

static void write_holder_fields(struct json *json, const struct holder *holder)
{
    bool has_request = holder->requested_bytes;
    json_text(json, "kind", kind_name(holder->kind));
    json_text(json, "label", holder_label(holder));
    json_number(json, "resident_bytes", holder->resident_bytes);
    json_optional(json, "requested_bytes", has_request, holder->requested_bytes);
    json_number(json, "inferred_bytes", holder->inferred_bytes);
    json_optional(json, "blocks", holder->blocks, holder->blocks);
    json_number(json, "process_count", holder->processes);
    json_bool(json, "sampled", holder->is_sampled);
    json_text(json, "pool", holder->subject == SUBJECT_POOL ? (holder->pool ? holder->pool : holder->name) : NULL);
    json_optional(json, "executing_frames", holder->during, holder->during ? holder->during->count : 0);
    write_stack(json, "stack", holder->stack);
}

static void write_ledger(struct json *json, const char *key, const struct ledger *ledger)
{
    json_open(json, key, '{');
    json_number(json, "bytes", ledger->bytes);
    json_seconds(json, "time_s", ledger->time_us);
    json_signed(json, "unexplained_bytes", ledger->unexplained_bytes);
    json_number(json, "cache_bytes", ledger->cache_bytes);
    json_number(json, "swap_bytes", ledger->swap_bytes);
    json_open(json, "holders", '[');
    FOR_EACH (holder, &ledger->holders) {
        json_open(json, NULL, '{');
        write_holder_fields(json, holder);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_crossing(struct json *json, const struct crossing *crossing)
{
    if (!crossing->is_found) {
        json_null(json, "crossing");
        return;
    }
    json_open(json, "crossing", '{');
    json_seconds(json, "time_s", crossing->time_us);
    json_optional(json, "pid", crossing->share.pid, crossing->share.pid);
    json_bool(json, "inferred", crossing->is_inferred);
    json_bool(json, "guess", crossing->is_guess);
    json_optional(json, "error", crossing->is_refusal, crossing->error);
    json_text(json, "library_call",
              library_call(crossing->holder.during ? crossing->holder.during : crossing->holder.stack));
    if (crossing->written_by)
        write_stack(json, "written_by", crossing->written_by);
    else
        json_null(json, "written_by");
    write_holder_fields(json, &crossing->holder);
    json_close(json, '}');
}

static void write_growth(struct json *json, const struct report *report)
{
    const struct growth *growth = &report->growth;
    if (growth->reading == GROWTH_NONE) {
        json_null(json, "growth");
        return;
    }
    json_open(json, "growth", '{');
    json_number(json, "bytes_per_second", growth->bytes_per_second);
    if (report->growth_written_by)
        write_stack(json, "written_by", report->growth_written_by);
    else
        json_null(json, "written_by");
    write_holder_fields(json, &growth->row);
    json_close(json, '}');
}

static void write_executing(struct json *json, const thread_list *threads)
{
    if (!threads->count) {
        json_null(json, "executing");
        return;
    }
    json_open(json, "executing", '[');
    FOR_EACH (thread, threads) {
        json_open(json, NULL, '{');
        json_number(json, "pid", thread->pid);
        json_number(json, "thread", thread->id);
        json_seconds(json, "time_s", thread->time_us);
        json_text(json, "state", thread_activity_name(thread->activity));
        write_stack(json, "stack", thread->stack);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_headroom(struct json *json, const struct usage_series *usage)
{
    json_open(json, "headroom", '[');
    FOR_EACH (point, &usage->points) {
        json_open(json, NULL, '{');
        json_seconds(json, "time_s", point->time_us);
        json_number(json, "used_bytes", point->used_bytes);
        json_signed(json, "headroom_bytes", (int64_t)(point->limit_bytes - point->used_bytes));
        json_number(json, "cache_bytes", point->cache_bytes);
        json_number(json, "dirty_bytes", point->dirty_bytes);
        json_number(json, "swap_bytes", point->swap_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_process(struct json *json, const struct process *process)
{
    json_open(json, NULL, '{');
    json_number(json, "pid", process->pid);
    json_text(json, "command", process->command);
    json_optional(json, "peak_bytes", process->peak_bytes, process->peak_bytes);
    json_bool(json, "oom_killed", process->is_victim);
    json_optional(json, "parent_pid", process->parent_pid, process->parent_pid);
    json_optional(json, "rank", process->rank_plus_one, process->rank_plus_one - 1);
    json_text(json, "role", role_id(process->role));
    json_optional(json, "worker", process->role == PROCESS_ROLE_DATALOADER, process->worker_number);
    json_text(json, "typed_command", process_typed_command(process));
    json_bool(json, "traced", process->flags & PROCESS_TRACED);
    json_seconds(json, "start_s", process->start_us);
    if (process->has_ended)
        json_seconds(json, "end_s", process->end_us);
    else
        json_null(json, "end_s");
    json_optional(json, "exit_code", process->has_status && !process->signal, process->exit_code);
    json_optional(json, "signal", process->signal, process->signal);
    json_close(json, '}');
}

static void write_processes(struct json *json, const struct report *report)
{
    json_open(json, "processes", '[');
    FOR_EACH (process, &report->facts.processes)
        if (process_is_of_job(process))
            write_process(json, process);
    json_close(json, ']');
    json_number(json, "omitted_processes", report->facts.omitted_processes);
}

static void write_identity(struct json *json, const struct domain *domain)
{
    const struct report *report = domain->report;
    const struct job_record *job = &report->facts.job;
    json_text(json, "command", report->outcome.command ? report->outcome.command->command : NULL);
    json_text(json, "host", report_host(report));
    json_text(json, "scheduler", intern_nonempty(job->scheduler));
    json_text(json, "job_id", intern_nonempty(job->job_id));
    json_text(json, "array_job_id", intern_nonempty(job->array_job_id));
    json_text(json, "array_task", intern_nonempty(job->array_task));
    json_text(json, "step", intern_nonempty(job->step));
    json_optional(json, "attempt", *job->job_id, job->restart + 1);
    json_text(json, "job_name", intern_nonempty(job->job_name));
    json_text(json, "user", intern_nonempty(report->facts.header.user));
    json_text(json, "account", intern_nonempty(job->account));
    json_text(json, "partition", intern_nonempty(job->partition));
    json_optional(json, "request_bytes", job->request_bytes, job->request_bytes);
    json_seconds(json, "start_unix_s", report->facts.header.start_unix_us);
    json_seconds(json, "duration_s", report->facts.end.time_us);
    json_bool(json, "running", report->outcome.is_running && !report->outcome.is_detached);
    const struct point *now = &report->usage.last;
    uint64_t rate = report_present_rate(report);
    json_optional(json, "time_to_limit_s", rate, scale(excess(now->limit_bytes, now->used_bytes), 1, rate));
    if (report->facts.notes[NOTE_ATTACHED])
        json_seconds(json, "attached_after_s", report->facts.notes[NOTE_ATTACHED]);
    else
        json_null(json, "attached_after_s");
    json_text(json, "damage", report->facts.damage);
    json_open(json, "traces", '[');
    FOR_EACH (path, &domain->paths)
        json_text(json, NULL, *path);
    json_close(json, ']');
}

static void write_last_words(struct json *json, const struct report *report)
{
    struct last_words words = report_last_words(report);
    if (!words.process) {
        json_null(json, "last_words");
        return;
    }
    const struct words_record *figures = &words.process->words;
    json_open(json, "last_words", '{');
    json_text(json, "phrase", words.phrase->name);
    json_number(json, "pid", words.process->pid);
    json_optional(json, "size_bytes", figures->size_bytes, figures->size_bytes);
    json_optional(json, "limit_bytes", figures->limit_bytes, figures->limit_bytes);
    json_close(json, '}');
}

static void write_domain(struct json *json, const struct domain *domain, const struct advice *advice)
{
    const struct report *report = domain->report;
    json_number(json, "schema", SCHEMA);
    json_text(json, "outcome", outcome_name(report->outcome.kind));
    json_text(json, "verdict", verdict_name(report->verdict));
    json_text(json, "stopped", cancellation_name(report->cancellation));
    write_last_words(json, report);
    json_early_signal(json, report);
    struct stall stall = report_stall(report);
    if (stall.is_found)
        json_seconds(json, "stalled_s", stall.lost_us);
    else
        json_null(json, "stalled_s");
    write_identity(json, domain);
    json_open(json, "limit", '{');
    json_number(json, "bytes", report->limit.bytes);
    json_text(json, "source", limit_source_name(report->limit.source));
    json_close(json, '}');
    json_advice(json, advice);
    json_open(json, "findings", '[');
    FOR_EACH (finding, &domain->findings) {
        json_open(json, NULL, '{');
        json_text(json, "id", finding_name(finding->id));
        json_text(json, "message", finding->message);
        json_text(json, "cure_source", finding->source);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "notes", '[');
    FOR_EACH (note, &report->notes)
        json_text(json, NULL, *note);
    FOR_EACH (note, &report->small_notes)
        json_text(json, NULL, *note);
    json_close(json, ']');
    write_crossing(json, &report->crossing);
    write_executing(json, &report->executing);
    write_ledger(json, "peak", &report->peak);
    if (report->question.has_time || report->question.pid || report->shown.time_us != report->peak.time_us)
        write_ledger(json, "at", &report->shown);
    else
        json_null(json, "at");
    write_headroom(json, &report->usage);
    json_marks(json, report);
    json_keepers(json, report);
    write_growth(json, report);
    write_processes(json, report);
}

void render_json(FILE *out, const struct job *job)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    write_domain(&json, job->domains.items, &job->advice);
    if (job->trace_count + job->errors.count > 1) {
        json_open(&json, "domains", '[');
        FOR_EACH (domain, &job->domains) {
            json_open(&json, NULL, '{');
            write_domain(&json, domain, &domain->report->advice);
            json_close(&json, '}');
        }
        json_close(&json, ']');
    } else {
        json_null(&json, "domains");
    }
    json_close(&json, '}');
    fputc('\n', out);
}
