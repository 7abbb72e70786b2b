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
    if (reloads) /* the script does it where it can, as only then is the reader's place kept */
        fputs("<noscript id=\"live\"><meta http-equiv=\"refresh\" content=\"5\"></noscript>\n", out);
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

/* Like the verdict, these are of the whole job, whatever --at and --pid ask for. */
static void put_figures(FILE *out, const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    const struct holder *largest = report->ledger.rows.count ? report->ledger.rows.items : NULL;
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
                                        format_percent(largest->resident_bytes, report->ledger.bytes).text));
    fputs("</dl>\n", out);
}

/* "2 of 4 tasks ran out of memory."; or NULL. */
static const char *death_count(const struct job *job)
{
    size_t suffered = 0, others = 0, count = job->domains.count;
    FOR_EACH (domain, &job->domains) {
        suffered += report_has_suffered(domain->report);
        others += report_has_died(domain->report) && !report_has_suffered(domain->report);
    }
    if (count < 2 || !(suffered + others))
        return NULL;
    const char *what = job->job_count == 1                            ? "parts of the job"
                       : job->job_count != count                      ? "parts of these jobs"
                       : job->batch_is_array && !job->has_unlike_jobs ? "tasks"
                                                                      : "jobs";
    if (!suffered)
        return intern_format("%zu of %zu %s did not complete.", others, count, what);
    return intern_format("%zu of %zu %s ran out of memory%s.", suffered, count, what,
                         others ? intern_format(", and %zu more did not complete", others) : "");
}

static void put_header(FILE *out, const struct report *report)
{
    bool is_scheduled = *report->facts.job.job_id;
    PUT(out,
        "<header>\n<b>memtrace</b>\n<span>@@@</span>\n<span>@</span>\n"
        "<button id=\"theme\" type=\"button\" hidden></button>\n</header>\n",
        is_scheduled ? job_title(report) : "", is_scheduled ? " on " : "", report_host(report), start_time(report));
}

static void put_footer(FILE *out, const struct report *report, const char *origin)
{
    const struct process *command = report->outcome.command;
    PUT(out, "<footer>\n<p><code>@</code></p>\n<p>From @, by memtrace " MEMTRACE_VERSION "</p>\n</footer>\n",
        command ? terminal_shorten(command->command, COMMAND_COLUMNS) : "", origin);
}

static void put_verdict(FILE *out, const struct report *report, const struct headline *headline, const char *deaths)
{
    static const char *const tones[] = {
        [TONE_GOOD] = "good", [TONE_NEUTRAL] = "neutral", [TONE_WARNING] = "warning", [TONE_BAD] = "bad"};
    PUT(out,
        "<section id=\"verdict\" class=\"@\">\n<div class=\"bar\"><h1>@</h1>"
        "<button id=\"copy\" type=\"button\" aria-live=\"polite\" hidden>Copy as text</button></div>\n",
        tones[headline->tone], headline->title);
    if (deaths)
        PUT(out, "<p class=\"deaths\">@</p>\n", deaths);
    PUT(out, "<p class=\"sentence\">@</p>\n", headline->sentence);
    if (headline->progress)
        PUT(out, "<p class=\"sentence\">@</p>\n", headline->progress);
    if (headline->advice)
        PUT(out, "<p class=\"advice\">@</p>\n", headline->advice);
    put_figures(out, report);
    fputs("</section>\n", out);
}

static void put_findings(FILE *out, const struct job *job, const struct domain *domain)
{
    const struct report *report = domain->report;
    const finding_list *findings = &domain->findings;
    bool has_any = findings->count || report->notes.count || report->small_notes.count || job->errors.count;
    PUT(out, "<section id=\"findings\"@>\n<h2>Findings</h2>\n<dl>\n", has_any ? "" : " hidden");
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

/* The script puts these parts in the place of the first domain's. */
static void put_other_domain(FILE *out, const struct job *job, size_t place, const char *deaths)
{
    const struct domain *domain = &job->domains.items[place];
    struct headline headline = headline_of(domain->report);
    fprintf(out, "<template id=\"domain-%zu\">\n", place);
    put_header(out, domain->report);
    put_verdict(out, domain->report, &headline, deaths);
    put_findings(out, job, domain);
    put_footer(out, domain->report, domain->report->facts.path);
    fputs("</template>\n", out);
}

void render_html(FILE *out, const struct job *job, size_t top, bool reloads)
{
    const struct report *report = job->domains.items->report;
    const char *deaths = death_count(job);
    struct headline headline = job_headline(job);
    put_head(out, report, &headline, reloads);
    fputs("<body>\n", out);
    put_header(out, report);
    fputs("<main>\n", out);
    put_verdict(out, report, &headline, deaths);
    put_findings(out, job, job->domains.items);
    fprintf(out, "%s</main>\n", (const char *)page_body);
    put_footer(out, report, job->trace_count > 1 ? intern_format("%zu traces", job->trace_count) : report->facts.path);
    for (size_t place = 1; place < job->domains.count; place++)
        if (page_details(job, place))
            put_other_domain(out, job, place, deaths);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    page_data_write(out, job, top);
    fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", (const char *)page_script);
}
