#include "cli/site_commands.h"

#include <unistd.h>

#include "cli/progress.h"
#include "memtrace/text.h"
#include "render/summary/formats.h"
#include "site/prune.h"

enum { LISTED_ERRORS = 10 }; /* a wrong setting can make every trace unreadable */

/* Returns false if an argument does not exist. A folder below one that cannot be opened is only reported. */
static bool find_traces(const struct inputs *inputs, path_list *paths)
{
    path_list problems = {0};
    bool is_sound = true;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *argument = inputs->arguments[i];
        if (is_plain_file(argument)) {
            vector_push(paths, intern_text(argument));
        } else {
            is_sound &= is_folder(argument) && access(argument, R_OK | X_OK) == 0;
            folder_list(argument, REACH_BELOW, paths, &problems);
        }
    }
    FOR_EACH (problem, &problems)
        complain(PROGRAM, "%s", *problem);
    vector_free(&problems);
    if (inputs->job_id)
        paths_keep_job(paths, inputs->job_id);
    paths_drop_repeats(paths);
    return is_sound;
}

static void render(const struct options *options, const struct summary *summary)
{
    struct terminal terminal = terminal_open(stdout);
    if (options->action == ACTION_JSON)
        render_summary_json(stdout, summary);
    else if (options->action == ACTION_CSV)
        render_summary_csv(stdout, summary);
    else if (options->action == ACTION_PROMETHEUS)
        render_summary_prometheus(stdout, summary, options->text.top);
    else
        render_summary_text(&terminal, summary, options->text.top);
}

int summarise(const struct options *options)
{
    path_list paths = {0};
    if (!find_traces(&options->inputs, &paths)) {
        vector_free(&paths);
        return EXIT_UNREADABLE;
    }
    uint64_t since_unix_s = options->since_us ? excess((uint64_t)time(NULL), options->since_us / SECOND_US) : 0;
    progress_start_counting();
    struct summary summary = summary_read(&paths, since_unix_s, progress_count);
    progress_stop();
    vector_free(&paths);
    FOR_EACH (error, &summary.errors)
        if (error - summary.errors.items < LISTED_ERRORS)
            complain(PROGRAM, "%s; it is left out", *error);
    if (summary.errors.count > LISTED_ERRORS)
        complain(PROGRAM, "%zu more traces cannot be read", summary.errors.count - LISTED_ERRORS);
    render(options, &summary);
    int status = summary.errors.count && !summary.rows.count ? EXIT_UNREADABLE : 0;
    summary_free(&summary);
    return status;
}

static void tell_of_path(const char *path, const char *problem)
{
    char *safe = terminal_safe(path);
    if (problem)
        complain(PROGRAM, "%s %s", path, problem);
    else
        puts(safe);
    free(safe);
}

int prune(const struct options *options)
{
    for (size_t i = 0; i < options->inputs.count; i++) {
        if (!is_folder(options->inputs.arguments[i])) {
            complain(PROGRAM, "%s is not a folder, so nothing was deleted", options->inputs.arguments[i]);
            return EXIT_USAGE;
        }
    }
    struct pruning pruning = {options->prune_age_us / SECOND_US, options->is_dry_run, .tell = tell_of_path};
    for (size_t i = 0; i < options->inputs.count; i++)
        prune_below(options->inputs.arguments[i], &pruning);
    fflush(stdout);
    complain(PROGRAM, "%s %" PRIu64 " trace%s, %s in all%s", pruning.is_dry ? "would delete" : "deleted",
             pruning.deleted, pruning.deleted == 1 ? "" : "s", SIZE(pruning.deleted_bytes),
             pruning.spared
                 ? intern_format(". Left %" PRIu64 " old .zst file%s: not a whole and finished trace, a link, "
                                 "or read-only",
                                 pruning.spared, pruning.spared == 1 ? "" : "s")
                 : "");
    return pruning.problems ? EXIT_UNREADABLE : 0;
}
