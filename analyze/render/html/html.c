#include "render/html/html.h"

#include "base/intern.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "render/headline.h"
#include "render/html/page_data.h"
#include "render/sentences.h"
#include "render/terminal.h"

enum { COMMAND_COLUMNS = 400 };

/* scripts/page.mk makes these. */
extern const unsigned char page_body[], page_style[], page_script[];

/* Writes the markup, with the next of the texts escaped at each @. */
#define PUT(out, markup, ...) put(out, markup, (const char *const[]){__VA_ARGS__})

static void put_text(FILE *out, const char *text)
{
    char *safe = terminal_safe(text);
    for (const char *at = safe; *at; at++) {
        const char *entity = *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : *at == '&' ? "&amp;" : NULL;
        if (entity || *at == '"')
            fputs(entity ? entity : "&quot;", out);
        else
            fputc(*at, out);
    }
    free(safe);
}

static void put(FILE *out, const char *markup, const char *const *texts)
{
    for (; *markup; markup++) {
        if (*markup == '@')
            put_text(out, *texts++);
        else
            fputc(*markup, out);
    }
}

static void put_head(FILE *out, const struct report *report, const struct headline *headline, bool reloads)
{
    PUT(out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
        "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>@: @ (memtrace)</title>\n",
        headline->title, job_title(report));
    if (reloads)
        fputs("<meta http-equiv=\"refresh\" content=\"5\">\n", out);
    fprintf(out, "<style>\n%s</style>\n</head>\n", (const char *)page_style);
}

static const char *start_time(const struct report *report)
{
    time_t start = (time_t)(report->facts.header.start_unix_us / SECOND_US);
    struct tm parts;
    char text[64] = "";
    if (localtime_r(&start, &parts))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M %Z", &parts);
    return intern_text(text);
}

static void put_figure(FILE *out, const char *name, const char *value, const char *detail)
{
    PUT(out, "<div><dt>@</dt><dd><b>@</b><span>@</span></dd></div>\n", name, value, detail);
}

static void put_holder_figure(FILE *out, const char *name, const struct holder *holder, const char *detail)
{
    PUT(out, "<div class=\"wide\"><dt>@</dt><dd><code>@</code><span>@</span></dd></div>\n", name,
        terminal_shorten(holder_label(holder), PAGE_NAME_COLUMNS), detail);
}

static const char *limit_origin(enum limit_source source)
{
    static const char *const origins[] = {[LIMIT_CGROUP_V1] = "cgroup v1",
                                          [LIMIT_CGROUP_V2] = "cgroup v2",
                                          [LIMIT_RLIMIT_AS] = "ulimit -v",
                                          [LIMIT_RLIMIT_DATA] = "ulimit -d",
                                          [LIMIT_SLURM_REQUEST] = "the job's request",
                                          [LIMIT_OPTION] = "from --limit",
                                          [LIMIT_NODE] = "the node's RAM"};
    return origins[source];
}

static void put_figures(FILE *out, const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    const struct holder *largest = report->shown.rows.count ? report->shown.rows.items : NULL;
    fputs("<dl class=\"figures\">\n", out);
    put_figure(out, "Peak", SIZE(report->peak.bytes), intern_format("after %s", DURATION(report->peak.time_us)));
    put_figure(out, "Limit", SIZE(report->limit.bytes), limit_origin(report->limit.source));
    if (crossing->is_found) {
        const char *call = holder_call(&crossing->holder);
        put_holder_figure(out, intern_format("%s%s", crossing_heading(report), crossing_caveat(crossing)),
                          &crossing->holder, call ? intern_format("in %s", call) : "");
    }
    if (largest)
        put_holder_figure(out, "Largest holder", largest,
                          intern_format("%s, %s of the memory in use", SIZE(largest->resident_bytes),
                                        format_percent(largest->resident_bytes, report->shown.bytes).text));
    fputs("</dl>\n", out);
}

static void put_verdict(FILE *out, const struct report *report, const struct headline *headline)
{
    static const char *const tones[] = {
        [TONE_GOOD] = "good", [TONE_NEUTRAL] = "neutral", [TONE_WARNING] = "warning", [TONE_BAD] = "bad"};
    bool is_scheduled = *report->facts.job.job_id;
    PUT(out, "<header>\n<b>memtrace</b>\n<span>@@@</span>\n<span>@</span>\n", is_scheduled ? job_title(report) : "",
        is_scheduled ? " on " : "", report_host(report), start_time(report));
    PUT(out,
        "<button id=\"theme\" type=\"button\" hidden></button>\n</header>\n<main>\n"
        "<section id=\"verdict\" class=\"@\">\n<h1>@</h1>\n<p class=\"sentence\">@</p>\n",
        tones[headline->tone], headline->title, headline->sentence);
    if (headline->advice)
        PUT(out, "<p class=\"advice\">@</p>\n", headline->advice);
    put_figures(out, report);
    fputs("</section>\n", out);
}

static void put_findings(FILE *out, const struct job *job)
{
    const struct report *report = job->domains.items->report;
    const finding_list *findings = &job->domains.items->findings;
    if (!findings->count && !report->notes.count && !report->small_notes.count && !job->errors.count)
        return;
    fputs("<section id=\"findings\">\n<h2>Findings</h2>\n<dl>\n", out);
    FOR_EACH (finding, findings)
        PUT(out, "<div class=\"@\"><dt>@</dt><dd>@</dd></div>\n",
            finding->rank < FINDING_RANK_CONTEXT ? "cause" : "context", finding_name(finding->id), finding->message);
    FOR_EACH (note, &report->notes)
        PUT(out, "<div class=\"context\"><dt>note</dt><dd>@</dd></div>\n", *note);
    FOR_EACH (note, &report->small_notes)
        PUT(out, "<div class=\"context\"><dt>note</dt><dd>@</dd></div>\n", *note);
    FOR_EACH (error, &job->errors)
        PUT(out, "<div class=\"context\"><dt>left out</dt><dd>@</dd></div>\n", *error);
    fputs("</dl>\n</section>\n", out);
}

void render_html(FILE *out, const struct job *job, size_t top, bool reloads)
{
    const struct report *report = job->domains.items->report;
    const struct process *command = report->outcome.command;
    struct headline headline = job_headline(job);
    put_head(out, report, &headline, reloads);
    fputs("<body>\n", out);
    put_verdict(out, report, &headline);
    put_findings(out, job);
    fputs((const char *)page_body, out);
    PUT(out, "</main>\n<footer>\n<p><code>@</code></p>\n<p>From @, by memtrace " MEMTRACE_VERSION "</p>\n</footer>\n",
        command ? terminal_shorten(command->command, COMMAND_COLUMNS) : "",
        job->trace_count > 1 ? intern_format("%zu traces", job->trace_count) : report->facts.path);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    page_data_write(out, job, top);
    fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", (const char *)page_script);
}
