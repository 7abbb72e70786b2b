/* memtrace-report: reads traces into one model, and hands that to a renderer. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "inputs.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "options.h"
#include "render/dump.h"
#include "render/json.h"

/* Whoever closed the pipe has read what they wanted. */
static void leave_quietly(int signal)
{
    (void)signal;
    _exit(0);
}

static int dump_all(const path_list *paths)
{
    int status = 0;
    FOR_EACH (path, paths) {
        const char *error = render_dump(stdout, *path);
        if (error) {
            complain(PROGRAM, "%s", error);
            status = EXIT_UNREADABLE;
        }
    }
    return status;
}

static bool can_answer(const struct report *report)
{
    const struct question *question = &report->question;
    if (question->pid && !report_process(report, question->pid))
        complain(PROGRAM, "%s has no process %" PRIu64 ". --json lists those that it has.", report->facts.path,
                 question->pid);
    else if (question->has_time && question->time_us > report->facts.end.time_us + SECOND_US)
        complain(PROGRAM, "--at %s is past the end of %s, which covers %s.", format_duration(question->time_us).text,
                 report->facts.path, format_duration(report->facts.end.time_us).text);
    else
        return true;
    return false;
}

static int render(const struct options *options, const struct domains *domains)
{
    struct terminal terminal = terminal_open(stdout);
    if (options->action == ACTION_JSON)
        render_json(stdout, domains);
    else if (options->action == ACTION_BRIEF)
        render_brief(&terminal, domains);
    else if (options->action == ACTION_WARNING)
        render_warning(&terminal, domains->list.items->report);
    else
        render_text(&terminal, domains, options->text);
    return 0;
}

static int report_on(const struct options *options, const path_list *paths)
{
    struct domains domains = domains_read(paths, &options->question);
    FOR_EACH (error, &domains.errors)
        complain(PROGRAM, "%s%s", *error, domains.list.count ? "; it is left out" : "");
    int status = !domains.list.count                      ? EXIT_UNREADABLE
                 : can_answer(domains.list.items->report) ? render(options, &domains)
                                                          : EXIT_USAGE;
    domains_free(&domains);
    return status;
}

int main(int count, char **arguments)
{
    static char buffer[1 << 16]; /* a verdict goes out in one write, so that other ranks' output does not cut into it */
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGPIPE, leave_quietly);
    unsetenv("DEBUGINFOD_URLS"); /* libdw would wait for the network, which compute nodes often lack */
    struct options options = options_parse(count, arguments);
    path_list paths = {0};
    const char *error = inputs_find(options.traces, options.trace_count, &paths);
    if (error)
        complain(PROGRAM, "%s", error);
    int status = error                           ? EXIT_UNREADABLE
                 : options.action == ACTION_DUMP ? dump_all(&paths)
                                                 : report_on(&options, &paths);
    vector_free(&paths);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain(PROGRAM, "cannot write the report: %s", strerror(errno));
        return EXIT_UNREADABLE;
    }
    return status;
}
