#include "cli/answer.h"

#include <inttypes.h>

#include "cli/inputs.h"
#include "cli/page_file.h"
#include "cli/progress.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "render/export/exports.h"
#include "render/export/json.h"
#include "run/process_peak.h"

enum { DRAWN_MOMENTS = 400 };

/* Leaves the domains as they are if the traces cannot be read a second time, as through a pipe. */
static void read_again(struct job *job, const struct domain *domain, const struct question *question)
{
    path_list paths = {0};
    FOR_EACH (path, &domain->paths)
        if (is_plain_file(*path))
            vector_push(&paths, *path);
    struct job again = paths.count == domain->paths.count ? job_read(&paths, question) : (struct job){0};
    job_free(again.domains.count ? job : &again);
    if (again.domains.count)
        *job = again;
    vector_free(&paths);
}

/* Of several nodes or tasks, --pid is about the one that has the process. If that was not alive at the report's moment,
 * or far from its own peak at the job's, it is shown at its own. */
static void turn_to_process(struct job *job, struct question question)
{
    FOR_EACH (domain, &job->domains) {
        const struct report *report = domain->report;
        if (!report_process(report, question.pid))
            continue;
        bool may_move = !question.has_time && (report->focus == FOCUS_PEAK || !report->shown.bytes);
        struct process_peak peak = may_move && is_plain_file(report->facts.path)
                                       ? process_peak_find(report->facts.path, question.pid)
                                       : (struct process_peak){0};
        bool moves = report->shown.bytes < peak.bytes / 2;
        if (moves) {
            question.has_time = true;
            question.time_us = peak.time_us;
        }
        if (moves || domain != job->domains.items)
            read_again(job, domain, &question);
        return;
    }
}

static bool can_answer(const struct job *job)
{
    const struct report *report = job->domains.items->report;
    const struct question *question = &report->question;
    if (question->pid && !report_process(report, question->pid))
        complain(PROGRAM, "%s has no process %" PRIu64 "%s. --json lists those that it has.", report->facts.path,
                 question->pid, job->trace_count > 1 ? ", nor has any other of these traces" : "");
    else if (question->has_time && question->time_us > report->facts.end.time_us + SECOND_US)
        complain(PROGRAM, "--at %s is past the end of %s, which covers %s.", format_duration(question->time_us).text,
                 report->facts.path, format_duration(report->facts.end.time_us).text);
    else
        return true;
    return false;
}

int answer_read(const struct options *options, const path_list *paths, struct job *job)
{
    enum action action = options->action;
    struct question question = options->question;
    if (action == ACTION_HTML || action == ACTION_CSV || action == ACTION_PERFETTO)
        question.moments = DRAWN_MOMENTS;
    question.draws_dead = action == ACTION_HTML;
    if (action != ACTION_BRIEF && action != ACTION_WARNING) /* these share the job's terminal */
        progress_start(paths->count);
    *job = job_read(paths, &question);
    progress_stop();
    FOR_EACH (error, &job->errors)
        complain(PROGRAM, "%s%s", *error, job->domains.count ? "; it is left out" : "");
    if (question.pid)
        turn_to_process(job, question);
    return !job->domains.count ? EXIT_UNREADABLE : can_answer(job) ? 0 : EXIT_USAGE;
}

bool is_any_growing(const struct job *job)
{
    FOR_EACH (domain, &job->domains)
        if (domain->report->facts.is_growing)
            return true;
    return false;
}

int answer_render(const struct options *options, const struct job *job)
{
    const struct report *report = job->domains.items->report;
    struct terminal terminal = terminal_open(stdout);
    const char *error = NULL;
    switch (options->action) {
    case ACTION_BRIEF:
        render_brief(&terminal, job);
        break;
    case ACTION_WARNING:
        render_warning(&terminal, report);
        break;
    case ACTION_JSON:
        render_json(stdout, job);
        break;
    case ACTION_HTML:
        error =
            page_file_write(options->html_path, job, options->text.top, options->is_following && is_any_growing(job));
        break;
    case ACTION_FOLDED:
        render_folded(stdout, report);
        break;
    case ACTION_PPROF:
        render_pprof(stdout, report);
        break;
    case ACTION_PERFETTO:
        render_perfetto(stdout, job, options->text.top);
        break;
    case ACTION_CSV:
        render_csv(stdout, job, options->text.top);
        break;
    default:
        render_text(&terminal, job, options->text);
    }
    if (error)
        complain(PROGRAM, "%s", error);
    return error ? EXIT_UNREADABLE : 0;
}
