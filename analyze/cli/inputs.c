#include "cli/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "memtrace/session.h"
#include "trace/identity.h"

#define DIGITS "0123456789"
#define HOW_TO_TRACE "Make one with: memtrace COMMAND"

/* The files that may be the job's, and where they were sought. */
struct search {
    path_list paths, places, problems;
};

static void search_folder(struct search *search, const char *folder, enum reach reach)
{
    folder_list(folder, reach, &search->paths, &search->problems);
    const char *place = strcmp(folder, ".") == 0 ? "this folder" : folder;
    vector_push(&search->places, intern_format("%s %s", reach == REACH_BELOW ? "in or below" : "in", place));
}

static void search_output(struct search *search)
{
    path_list folders = output_folders();
    FOR_EACH (folder, &folders)
        folder_list(*folder, REACH_FOLDER, &search->paths, &search->problems);
    vector_free(&folders);
    const char *output = getenv(ENV_OUTPUT);
    if (output && *output)
        vector_push(&search->places, intern_format("in " ENV_OUTPUT " (%s)", output));
}

/* Adds what was found to `paths`, and frees the search. Returns a sentence if that is nothing. */
static const char *finish(struct search *search, path_list *paths, const char *subject, const char *remedy)
{
    const char *places = "", *error = NULL;
    FOR_EACH (place, &search->places)
        places = intern_format("%s%s%s", places, *places ? ", nor " : "", *place);
    if (!search->paths.count)
        error = intern_format("there is no trace%s %s. %s", subject, places,
                              search->problems.count ? *search->problems.items : remedy);
    vector_append(paths, &search->paths);
    vector_free(&search->paths);
    vector_free(&search->places);
    vector_free(&search->problems);
    return error;
}

/* What follows memtrace- in a default name, or NULL. */
static const char *default_name_of(const char *path)
{
    return starts_with(base_name(path), "memtrace-") ? base_name(path) + strlen("memtrace-") : NULL;
}

static bool starts_with_number(const char *text, const char *other)
{
    size_t length = strspn(text, DIGITS);
    return length && length == strspn(other, DIGITS) && strncmp(text, other, length) == 0;
}

/* Opening a file is slow on a cluster's file system. An array's task has a second id, which its name does not show. */
static bool is_named_after_other_job(const char *path, const char *job_id)
{
    const char *name = default_name_of(path);
    size_t digits = name ? strspn(name, DIGITS) : 0;
    return digits && name[digits] == '.' && strchr(name + digits + 1, '.') && !starts_with_number(name, job_id);
}

void paths_keep_job(path_list *paths, const char *job_id)
{
    size_t kept = 0;
    FOR_EACH (path, paths) {
        if (is_named_after_other_job(*path, job_id))
            continue;
        struct identity identity;
        const char *name = default_name_of(*path);
        if (identity_read(*path, &identity, &(const char *){NULL})
                ? job_is_called(&identity.job, job_id)
                : name && starts_with(name, job_id) && strchr("._", name[strlen(job_id)]))
            paths->items[kept++] = *path;
    }
    paths->count = kept;
}

/* `beside` is the folder of the job's output, or NULL. */
static const char *find_job(const char *job_id, const char *beside, char *const *given, size_t count, path_list *paths)
{
    struct search search = {0};
    bool has_here = false;
    for (size_t i = 0; i < count; i++) {
        has_here |= strcmp(given[i], ".") == 0;
        if (is_plain_file(given[i])) {
            vector_push(&search.paths, intern_text(given[i]));
            vector_push(&search.places, intern_format("in %s", given[i]));
        } else {
            search_folder(&search, given[i], REACH_BELOW);
        }
    }
    if (beside && *beside)
        search_folder(&search, beside, REACH_FOLDER);
    if (!has_here)
        search_folder(&search, ".", REACH_FOLDER);
    search_output(&search);
    paths_keep_job(&search.paths, job_id);
    const char *keep = getenv(ENV_KEEP);
    return finish(&search, paths, intern_format(" of job %s", job_id),
                  keep && *keep && strcmp(keep, "all") != 0
                      ? "With " ENV_KEEP " set, a job that ends well leaves none."
                      : intern_format("To look below a folder, write: memtrace-report --job %s FOLDER", job_id));
}

/* Outside a scheduler, a trace is a job of its own. */
static uint64_t key_of(const char *path)
{
    struct identity identity;
    uint64_t key =
        identity_read(path, &identity, &(const char *){NULL}) ? array_key(&identity.header, &identity.job) : 0;
    return key ? key : hash_text(0, path) | 1;
}

static const char *newest_of(const path_list *paths)
{
    const char *newest = NULL;
    uint64_t newest_ns = 0;
    FOR_EACH (path, paths) {
        struct stat file;
        uint64_t written_ns =
            stat(*path, &file) == 0 ? (uint64_t)file.st_mtim.tv_sec * SECOND_NS + (uint64_t)file.st_mtim.tv_nsec : 0;
        if (written_ns >= newest_ns) {
            newest_ns = written_ns;
            newest = *path;
        }
    }
    return newest;
}

/* Whoever stands among traces means those, though the site may keep newer ones elsewhere. */
static const char *find_newest(struct inputs *inputs, path_list *paths)
{
    struct search search = {0};
    search_folder(&search, ".", REACH_FOLDER);
    const char *newest = newest_of(&search.paths);
    search_output(&search);
    newest = newest ? newest : newest_of(&search.paths);
    if (newest && !inputs->newest)
        inputs->newest = key_of(newest);
    size_t kept = 0;
    FOR_EACH (path, &search.paths)
        if (key_of(*path) == inputs->newest)
            search.paths.items[kept++] = *path;
    search.paths.count = kept;
    return finish(&search, paths, "", HOW_TO_TRACE);
}

static const char *find_in_folder(const char *folder, path_list *paths)
{
    struct search search = {0};
    folder_list(folder, REACH_FOLDER, &search.paths, &search.problems);
    if (!search.paths.count)
        search_folder(&search, folder, REACH_BELOW);
    return finish(&search, paths, "", HOW_TO_TRACE);
}

/* The length of the 4711 or 4711_3 that the text starts with. */
static size_t job_id_length(const char *text)
{
    size_t length = strspn(text, DIGITS), task = length && text[length] == '_' ? strspn(text + length + 1, DIGITS) : 0;
    return task ? length + 1 + task : length;
}

/* The id in slurm-4711.out, or a bare one that is no file's name; else NULL. */
static const char *job_id_in(const char *argument)
{
    bool is_output = starts_with(base_name(argument), "slurm-");
    const char *id = is_output ? base_name(argument) + strlen("slurm-") : argument;
    size_t length = job_id_length(id);
    bool fits = is_output ? strcmp(id + length, ".out") == 0 || strcmp(id + length, ".err") == 0
                          : !id[length] && access(argument, F_OK) != 0;
    return length && fits ? intern_span(id, length) : NULL;
}

const char *inputs_find(struct inputs *inputs, path_list *paths)
{
    const char *error = inputs->job_id   ? find_job(inputs->job_id, NULL, inputs->arguments, inputs->count, paths)
                        : !inputs->count ? find_newest(inputs, paths)
                                         : NULL;
    for (size_t i = 0; i < inputs->count && !inputs->job_id && !error; i++) {
        const char *argument = inputs->arguments[i], *job_id = job_id_in(argument);
        if (job_id)
            error = find_job(job_id, intern_span(argument, (size_t)(base_name(argument) - argument)), NULL, 0, paths);
        else if (is_folder(argument))
            error = find_in_folder(argument, paths);
        else
            vector_push(paths, intern_text(argument));
    }
    paths_drop_repeats(paths);
    return error;
}
