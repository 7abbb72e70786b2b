/* Prometheus' text format. Users and job names are without number, so only the first few get a series of their own. */
#include "memtrace/text.h"
#include "render/summary/formats.h"

#define REST "(other)"
#define BYTE_SECONDS_PER_GIB_HOUR ((double)GIB * 3600)

enum { USUAL_SERIES = 20, LABEL_COLUMNS = 64 };

enum gauge { GAUGE_JOBS, GAUGE_OUT_OF_MEMORY, GAUGE_REQUESTED, GAUGE_UNUSED };

static double value_of(const struct total *total, enum gauge gauge)
{
    switch (gauge) {
    case GAUGE_JOBS:
        return (double)total->jobs;
    case GAUGE_OUT_OF_MEMORY:
        return (double)total->out_of_memory;
    case GAUGE_REQUESTED:
        return total->requested_gib_hours * BYTE_SECONDS_PER_GIB_HOUR;
    default:
        return total->unused_gib_hours * BYTE_SECONDS_PER_GIB_HOUR;
    }
}

static const char *label_of(const char *name)
{
    char *safe = terminal_safe(name);
    const char *label = intern_text(terminal_shorten(safe, LABEL_COLUMNS));
    free(safe);
    return label;
}

/* Names that come to one label share its series, as the exporter rejects a file with two alike. */
static total_list bounded(const total_list *totals, size_t most)
{
    total_list series = {0};
    FOR_EACH (total, totals) {
        const char *label = (size_t)(total - totals->items) < most ? label_of(total->name) : intern_text(REST);
        struct total *sum = NULL;
        FOR_EACH (known, &series)
            sum = known->name == label ? known : sum;
        total_add(sum ? sum : vector_push(&series, (struct total){.name = label}), total);
    }
    return series;
}

static void put_heading(FILE *out, const char *metric, const char *help)
{
    fprintf(out, "# HELP memtrace_%s %s\n# TYPE memtrace_%s gauge\n", metric, help, metric);
}

static void put_single(FILE *out, const char *metric, const char *help, double value)
{
    put_heading(out, metric, help);
    fprintf(out, "memtrace_%s %.0f\n", metric, value);
}

static void put_family(FILE *out, const char *metric, const char *help, const char *label, const total_list *series,
                       enum gauge gauge)
{
    put_heading(out, metric, help);
    FOR_EACH (total, series) {
        fprintf(out, "memtrace_%s{%s=\"", metric, label);
        for (const char *at = total->name; *at; at++)
            fprintf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        fprintf(out, "\"} %.0f\n", value_of(total, gauge));
    }
}

static const struct {
    const char *metric, *help;
} gauges[] = {
    [GAUGE_JOBS] = {"jobs", "Traced jobs and array tasks."},
    [GAUGE_OUT_OF_MEMORY] = {"out_of_memory_jobs", "Jobs that ran out of memory."},
    [GAUGE_REQUESTED] = {"requested_byte_seconds", "Memory that jobs asked for, times how long they ran."},
    [GAUGE_UNUSED] = {"unused_byte_seconds", "Memory that jobs asked for beyond their peak, times how long they ran."},
};

static void put_breakdown(FILE *out, const char *label, const total_list *totals, size_t top)
{
    total_list series = bounded(totals, top ? top : USUAL_SERIES);
    for (enum gauge gauge = 0; gauge < LENGTH_OF(gauges); gauge++)
        put_family(out, intern_format("%s_%s", label, gauges[gauge].metric), gauges[gauge].help, label, &series, gauge);
    vector_free(&series);
}

void render_summary_prometheus(FILE *out, const struct summary *summary, size_t top)
{
    put_single(out, "traces", "Traces that were read.", (double)summary->trace_count);
    put_single(out, "unreadable_traces", "Traces that could not be read.", (double)summary->errors.count);
    put_family(out, gauges[GAUGE_JOBS].metric, gauges[GAUGE_JOBS].help, "state", &summary->by_state, GAUGE_JOBS);
    put_family(out, gauges[GAUGE_OUT_OF_MEMORY].metric, gauges[GAUGE_OUT_OF_MEMORY].help, "cause", &summary->by_cause,
               GAUGE_JOBS);
    for (enum gauge gauge = GAUGE_REQUESTED; gauge <= GAUGE_UNUSED; gauge++)
        put_single(out, gauges[gauge].metric, gauges[gauge].help, value_of(&summary->all, gauge));
    put_breakdown(out, "user", &summary->by_user, top);
    put_breakdown(out, "job_name", &summary->by_name, top);
}
