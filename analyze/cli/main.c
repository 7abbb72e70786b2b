/* memtrace-report: reads traces into one model, and hands that to a renderer. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/answer.h"
#include "cli/follow.h"
#include "cli/inputs.h"
#include "cli/low_memory.h"
#include "cli/page_file.h"
#include "cli/progress.h"
#include "cli/site_commands.h"
#include "job/store.h"
#include "memtrace/text.h"
#include "render/export/dump.h"
#include "render/text/diff.h"

/* Whoever closed the pipe has read what they wanted. */
static void leave_quietly(int signal)
{
    (void)signal;
    _exit(0);
}

static int status_of(const char *error)
{
    if (error)
        complain(PROGRAM, "%s", error);
    return error ? EXIT_UNREADABLE : 0;
}

static const char *store(const char *path, bool is_quick)
{
    if (!is_quick)
        progress_start(1);
    struct stored stored = store_symbols(path, is_quick);
    progress_stop();
    struct terminal terminal = terminal_open(stdout);
    if (!stored.error) {
        terminal_print(&terminal, STYLE_PLAIN, "%s: stored the names of %" PRIu64 " addresses; it had %" PRIu64 ".",
                       path, stored.added_addresses, stored.known_addresses);
        terminal_end_line(&terminal);
        FOR_EACH (missing, &stored.missing)
            complain(PROGRAM, "%s is missing or has changed since the run, so its names cannot be stored", *missing);
    }
    vector_free(&stored.missing);
    return stored.error;
}

static int run(const struct options *options)
{
    path_list paths = {0};
    struct inputs inputs = options->inputs;
    int status = status_of(inputs_find(&inputs, &paths));
    if (!status && options->allowance_bytes) {
        FOR_EACH (path, &paths)
            if (is_plain_file(*path))
                print_symbols(*path);
    } else if (!status && (options->action == ACTION_DUMP || options->action == ACTION_STORE)) {
        FOR_EACH (path, &paths)
            status |= status_of(options->action == ACTION_DUMP ? render_dump(stdout, *path)
                                                               : store(*path, options->is_quick));
    } else if (!status) {
        struct job job;
        status = answer_read(options, &paths, &job);
        status = status ? status : answer_render(options, &job);
        job_free(&job);
    }
    vector_free(&paths);
    return status;
}

/* A folder stands for its worst node, as in any report. */
static int compare(const struct options *options)
{
    struct job runs[2] = {0};
    int status = 0;
    for (size_t i = 0; i < LENGTH_OF(runs) && !status; i++) {
        path_list paths = {0};
        status = status_of(inputs_find(&(struct inputs){options->inputs.arguments + i, .count = 1}, &paths));
        status = status ? status : answer_read(options, &paths, &runs[i]);
        vector_free(&paths);
    }
    struct terminal terminal = terminal_open(stdout);
    if (!status && options->action == ACTION_JSON)
        render_diff_json(stdout, runs[0].domains.items->report, runs[1].domains.items->report);
    else if (!status)
        render_diff(&terminal, runs[0].domains.items->report, runs[1].domains.items->report, options->text.top);
    job_free(&runs[0]);
    job_free(&runs[1]);
    return status;
}

int main(int count, char **arguments)
{
    static char buffer[1 << 16]; /* a verdict goes out in one write, so that other ranks' output does not cut into it */
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGPIPE, leave_quietly);
    unsetenv("DEBUGINFOD_URLS"); /* libdw would wait for the network, which compute nodes often lack */
    struct options options = options_parse(count, arguments);
    if (options.html_path && status_of(page_file_objection(options.html_path)))
        return EXIT_USAGE;
    low_memory_start(&options);
    int status = options.action == ACTION_PRUNE ? prune(&options)
                 : options.is_summary           ? summarise(&options)
                 : options.is_diff              ? compare(&options)
                 : options.is_following         ? follow(&options)
                                                : run(&options);
    if (!status)
        low_memory_finish();
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        complain(PROGRAM, "cannot write the report: %s", strerror(errno));
        return EXIT_UNREADABLE;
    }
    return status;
}
