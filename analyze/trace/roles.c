#include "trace/roles.h"

#include <fnmatch.h>

#include "base/intern.h"

static const struct {
    const char *id, *name;
} names[] = {
    [PROCESS_ROLE_RANK] = {"rank", "rank"},
    [PROCESS_ROLE_MULTIPROCESSING] = {"multiprocessing_worker", "multiprocessing worker"},
    [PROCESS_ROLE_DATALOADER] = {"dataloader_worker", "DataLoader worker"},
    [PROCESS_ROLE_DASK] = {"dask_worker", "dask worker"},
    [PROCESS_ROLE_JOBLIB] = {"joblib_worker", "joblib worker"},
    [PROCESS_ROLE_RAY] = {"ray_worker", "Ray worker"},
    [PROCESS_ROLE_JUPYTER_KERNEL] = {"jupyter_kernel", "Jupyter kernel"},
};

const char *role_id(enum process_role role)
{
    return names[role].id;
}

const char *role_name(enum process_role role)
{
    return names[role].name;
}

enum process_role role_of_command(const char *command)
{
    static const struct {
        const char *pattern;
        enum process_role role;
    } commands[] = {
        {"* -m ipykernel_launcher *", PROCESS_ROLE_JUPYTER_KERNEL},
        {"* -m ipykernel -f *", PROCESS_ROLE_JUPYTER_KERNEL},
        {"* -m joblib.externals.loky.backend.popen_loky_posix *", PROCESS_ROLE_JOBLIB},
        {"*/ray/_private/workers/default_worker.py *", PROCESS_ROLE_RAY},
        {"* --multiprocessing-fork", PROCESS_ROLE_MULTIPROCESSING},
    };
    if (!strstr(command, "python"))
        return PROCESS_ROLE_NONE;
    for (size_t i = 0; i < LENGTH_OF(commands) && !command_only_passes_on(command); i++)
        if (fnmatch(commands[i].pattern, command, 0) == 0)
            return commands[i].role;
    return PROCESS_ROLE_NONE;
}

enum process_role role_of_function(const char *function, const char *file)
{
    static const struct {
        const char *function, *file;
        enum process_role role;
    } functions[] = {
        {"_bootstrap", "/multiprocessing/process.py", PROCESS_ROLE_MULTIPROCESSING},
        {"_worker_loop", "/torch/utils/data/_utils/worker.py", PROCESS_ROLE_DATALOADER},
        {"_run", "/distributed/nanny.py", PROCESS_ROLE_DASK},
        {"_process_worker", "/loky/process_executor.py", PROCESS_ROLE_JOBLIB},
    };
    for (size_t i = 0; i < LENGTH_OF(functions); i++)
        if (strcmp(function, functions[i].function) == 0 && ends_with(file, functions[i].file))
            return functions[i].role;
    return PROCESS_ROLE_NONE;
}

/* Where the first word ends. */
static const char *word_end(const char *at)
{
    for (bool is_quoted = false; *at && (is_quoted || *at != ' '); at++) {
        if (*at == '\\' && !is_quoted && at[1])
            at++;
        else
            is_quoted ^= *at == '\'';
    }
    return at;
}

const char *command_next_word(const char **command)
{
    const char *at = *command + strspn(*command, " "), *end = word_end(at);
    *command = end;
    if (at == end)
        return NULL;
    char *word = copy_span(at, (size_t)(end - at)), *out = word;
    for (bool is_quoted = false; at < end; at++) {
        if (*at == '\'')
            is_quoted = !is_quoted;
        else
            *out++ = *(at += *at == '\\' && !is_quoted && at + 1 < end);
    }
    const char *result = intern_span(word, (size_t)(out - word));
    free(word);
    return result;
}

/* It interns nothing, as a job may start millions of commands. */
static bool runs_program(const char *command, const char *program)
{
    size_t length = (size_t)(word_end(command) - command), name_length = strlen(program);
    return length >= name_length && memcmp(command + length - name_length, program, name_length) == 0 &&
           (length == name_length || command[length - name_length - 1] == '/');
}

bool command_only_passes_on(const char *command)
{
    static const char *const programs[] = {"env",     "nice",    "ionice",  "chrt",    "nohup",
                                           "setsid",  "stdbuf",  "taskset", "numactl", "prlimit",
                                           "setarch", "setpriv", "unshare", "memtrace"};
    for (size_t i = 0; i < LENGTH_OF(programs); i++)
        if (runs_program(command, programs[i]))
            return true;
    const char *arguments = word_end(command);
    return (runs_program(command, "sh") || runs_program(command, "bash")) &&
           (starts_with(arguments, " -c ") || starts_with(arguments, " -lc "));
}

bool command_was_rewritten(const char *typed, const char *command)
{
    const char *typed_arguments = word_end(typed), *arguments = word_end(command);
    /* The kernel puts a script's interpreter in front, and a launcher may only be named in front. */
    bool is_interpreted = ends_with(command, typed + (starts_with(typed, "./") ? strlen(".") : 0));
    return !is_interpreted && !ends_with(typed, command) && !(*arguments && strcmp(typed_arguments, arguments) == 0);
}
