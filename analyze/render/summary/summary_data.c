/* JSON and CSV, which give the same fields the same names. */
#include "explain/advice.h"
#include "explain/verdict.h"
#include "render/csv_writer.h"
#include "render/json_advice.h"
#include "render/summary/formats.h"

enum { SCHEMA = 1 };

static const char *const text_names[ROW_TEXT_COUNT] = {
    [ROW_ID] = "id",
    [ROW_JOB_ID] = "job_id",
    [ROW_ARRAY_JOB_ID] = "array_job_id",
    [ROW_ARRAY_TASK] = "array_task",
    [ROW_USER] = "user",
    [ROW_ACCOUNT] = "account",
    [ROW_PARTITION] = "partition",
    [ROW_JOB_NAME] = "job_name",
    [ROW_PROGRAM] = "program",
    [ROW_CAUSE] = "cause",
    [ROW_HOLDER] = "holder",
    [ROW_MESSAGE] = "message",
    [ROW_TRACE] = "trace",
};

static void write_hours(struct json *json, bool is_known, double requested_gib_hours, double unused_gib_hours)
{
    if (is_known) {
        json_real(json, "requested_gib_hours", requested_gib_hours);
        json_real(json, "unused_gib_hours", unused_gib_hours);
    } else {
        json_null(json, "requested_gib_hours");
        json_null(json, "unused_gib_hours");
    }
}

static void write_row(struct json *json, const struct job_row *row)
{
    json_open(json, NULL, '{');
    for (size_t i = 0; i < ROW_TEXT_COUNT; i++)
        json_text(json, text_names[i], row->texts[i]);
    json_text(json, "outcome", outcome_name(row->outcome));
    json_text(json, "verdict", verdict_name(row->verdict));
    json_bool(json, "out_of_memory", row->is_out_of_memory);
    json_bool(json, "running", row->is_running);
    json_seconds(json, "start_unix_s", row->start_unix_us);
    json_seconds(json, "duration_s", row->duration_us);
    json_number(json, "attempts", row->attempts);
    json_number(json, "node_count", row->nodes);
    json_number(json, "trace_count", row->traces);
    json_optional(json, "request_bytes", row->request_bytes, row->request_bytes);
    json_optional(json, "peak_bytes", row->peak_bytes, row->peak_bytes);
    write_hours(json, row->has_usage, row->requested_gib_hours, row->unused_gib_hours);
    json_advice(json, &row->advice);
    json_close(json, '}');
}

static void write_total(struct json *json, const struct total *total)
{
    json_number(json, "jobs", total->jobs);
    json_number(json, "out_of_memory", total->out_of_memory);
    write_hours(json, true, total->requested_gib_hours, total->unused_gib_hours);
}

static void write_totals(struct json *json, const char *key, const char *subject, const total_list *totals)
{
    json_open(json, key, '[');
    FOR_EACH (total, totals) {
        json_open(json, NULL, '{');
        json_text(json, subject, total->name);
        write_total(json, total);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void render_summary_json(FILE *out, const struct summary *summary)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_number(&json, "schema", SCHEMA);
    json_open(&json, "jobs", '[');
    FOR_EACH (row, &summary->rows)
        write_row(&json, row);
    json_close(&json, ']');
    json_open(&json, "totals", '{');
    write_total(&json, &summary->all);
    json_number(&json, "traces", summary->trace_count);
    json_number(&json, "unreadable_traces", summary->errors.count);
    write_totals(&json, "by_cause", "cause", &summary->by_cause);
    write_totals(&json, "by_user", "user", &summary->by_user);
    write_totals(&json, "by_job_name", "job_name", &summary->by_name);
    json_close(&json, '}');
    json_close(&json, '}');
    fputc('\n', out);
}

static void put_optional(FILE *out, uint64_t value)
{
    fputc(',', out);
    if (value)
        fprintf(out, "%" PRIu64, value);
}

static void put_row(FILE *out, const struct job_row *row)
{
    for (size_t i = 0; i < ROW_TEXT_COUNT; i++) {
        if (row->texts[i])
            csv_text(out, row->texts[i]);
        fputc(',', out);
    }
    fprintf(out, "%s,%s,%d,%d,%" PRIu64 ",%.3f,%" PRIu64 ",%" PRIu64 ",%" PRIu64, outcome_name(row->outcome),
            verdict_name(row->verdict), row->is_out_of_memory, row->is_running, row->start_unix_us / SECOND_US,
            (double)row->duration_us / SECOND_US, row->attempts, row->nodes, row->traces);
    put_optional(out, row->request_bytes);
    put_optional(out, row->peak_bytes);
    if (row->has_usage)
        fprintf(out, ",%.6f,%.6f", row->requested_gib_hours, row->unused_gib_hours);
    else
        fputs(",,", out);
    put_optional(out, row->advice.mem_bytes);
    if (row->advice.mem_bytes)
        fprintf(out, ",%d,%s\n", row->advice.is_lower_bound, basis_name(row->advice.basis));
    else
        fputs(",,\n", out);
}

void render_summary_csv(FILE *out, const struct summary *summary)
{
    for (size_t i = 0; i < ROW_TEXT_COUNT; i++)
        fprintf(out, "%s,", text_names[i]);
    fputs("outcome,verdict,out_of_memory,running,start_unix_s,duration_s,attempts,node_count,trace_count,request_bytes,"
          "peak_bytes,requested_gib_hours,unused_gib_hours,advice_mem_bytes,advice_is_lower_bound,advice_basis\n",
          out);
    FOR_EACH (row, &summary->rows)
        put_row(out, row);
}
