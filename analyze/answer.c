#include "answer.h"

#include <inttypes.h>

#include "memtrace/text.h"
#include "memtrace/units.h"
#include "page_file.h"
#include "progress.h"
#include "render/exports.h"
#include "render/json.h"

enum { DRAWN_MOMENTS = 400 };

/* Of several nodes or tasks, --pid is about the one that has the process. */
static void lead_with_process(struct domains *domains, const struct question *question)
{
    FOR_EACH (domain, &domains->list) {
        if (!report_process(domain->report, question->pid))
            continue;
        if (domain != domains->list.items) {
            path_list paths = {0};
            FOR_EACH (path, &domain->paths)
                vector_push(&paths, *path);
            domains_free(domains);
            *domains = domains_read(&paths, question);
            vector_free(&paths);
        }
        return;
    }
}

static bool can_answer(const struct domains *domains)
{
    const struct report *report = domains->list.items->report;
    const struct question *question = &report->question;
    if (question->pid && !report_process(report, question->pid))
        complain(PROGRAM, "%s has no process %" PRIu64 "%s. --json lists those that it has.", report->facts.path,
                 question->pid, domains->trace_count > 1 ? ", nor has any other of these traces" : "");
    else if (question->has_time && question->time_us > report->facts.end.time_us + SECOND_US)
        complain(PROGRAM, "--at %s is past the end of %s, which covers %s.", format_duration(question->time_us).text,
                 report->facts.path, format_duration(report->facts.end.time_us).text);
    else
        return true;
    return false;
}

int answer_read(const struct options *options, const path_list *paths, struct domains *domains)
{
    enum action action = options->action;
    struct question question = options->question;
    if (action == ACTION_HTML || action == ACTION_CSV || action == ACTION_PERFETTO)
        question.moments = DRAWN_MOMENTS;
    if (action != ACTION_BRIEF && action != ACTION_WARNING) /* these share the job's terminal */
        progress_start(paths->count);
    *domains = domains_read(paths, &question);
    progress_stop();
    FOR_EACH (error, &domains->errors)
        complain(PROGRAM, "%s%s", *error, domains->list.count ? "; it is left out" : "");
    if (question.pid)
        lead_with_process(domains, &question);
    return !domains->list.count ? EXIT_UNREADABLE : can_answer(domains) ? 0 : EXIT_USAGE;
}

bool is_any_growing(const struct domains *domains)
{
    FOR_EACH (domain, &domains->list)
        if (domain->report->facts.is_growing)
            return true;
    return false;
}

int answer_render(const struct options *options, const struct domains *domains)
{
    const struct report *report = domains->list.items->report;
    struct terminal terminal = terminal_open(stdout);
    const char *error = NULL;
    switch (options->action) {
    case ACTION_BRIEF:
        render_brief(&terminal, domains);
        break;
    case ACTION_WARNING:
        render_warning(&terminal, report);
        break;
    case ACTION_JSON:
        render_json(stdout, domains);
        break;
    case ACTION_HTML:
        error = page_file_write(options->html_path, domains, options->text.top,
                                options->is_following && is_any_growing(domains));
        break;
    case ACTION_FOLDED:
        render_folded(stdout, report);
        break;
    case ACTION_PPROF:
        render_pprof(stdout, report);
        break;
    case ACTION_PERFETTO:
        render_perfetto(stdout, domains, options->text.top);
        break;
    case ACTION_CSV:
        render_csv(stdout, domains, options->text.top);
        break;
    default:
        render_text(&terminal, domains, options->text);
    }
    if (error)
        complain(PROGRAM, "%s", error);
    return error ? EXIT_UNREADABLE : 0;
}
