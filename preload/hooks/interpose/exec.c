/* Every way to start a program. The C library's forms call one another directly, so each needs its own hook. */
#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>

#include "hooks/elf/next.h"
#include "hooks/elf/versions.h"
#include "hooks/interpose/process.h"
#include "hooks/transport/environment.h"

/* A macro, because the copy lives in the caller's frame. */
#define REPAIRED(environment, size)                                                                                    \
    ((size).entries                                                                                                    \
         ? environment_repair(environment, alloca((size).entries * sizeof(char *)), alloca((size).text_bytes))         \
         : (environment))

enum program_source { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BELOW_FOLDER };

struct program {
    enum program_source source;
    const char *file;
    int fd, flags;
};

static int call_next(struct program program, char *const arguments[], char *const environment[])
{
    if (program.source == BELOW_FOLDER)
        return next.execveat(program.fd, program.file, arguments, environment, program.flags);
    if (program.source == BY_DESCRIPTOR)
        return next.fexecve(program.fd, arguments, environment);
    return (program.source == BY_PATH ? next.execve : next.execvpe)(program.file, arguments, environment);
}

static int execute(struct program program, char *const arguments[], char *const environment[])
{
    next_resolve();
    struct environment_size size = environment_measure(environment);
    char *const *repaired = REPAIRED(environment, size);
    process_before_exec();
    int result = call_next(program, arguments, repaired);
    process_after_failed_exec();
    return result;
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return execute((struct program){BY_PATH, .file = path}, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return execute((struct program){BY_PATH, .file = path}, arguments, environ);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return execute((struct program){BY_SEARCH, .file = file}, arguments, environment);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return execute((struct program){BY_SEARCH, .file = file}, arguments, environ);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return execute((struct program){BY_DESCRIPTOR, .fd = fd}, arguments, environment);
}

EXPORT int versioned_execveat(int folder, const char *path, char *const arguments[], char *const environment[],
                              int flags);
EXPORT_AS(execveat, "execveat@" VERSION_OF_EXECVEAT);

int versioned_execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags)
{
    return execute((struct program){BELOW_FOLDER, path, folder, flags}, arguments, environment);
}

static int execute_list(enum program_source source, const char *file, const char *first, va_list *list,
                        bool has_environment)
{
    va_list counting;
    va_copy(counting, *list);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count];
    arguments[0] = (char *)(uintptr_t)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(*list, char *);
    return execute((struct program){source, .file = file}, arguments,
                   has_environment ? va_arg(*list, char **) : environ);
}

#define LIST_FORM(name, source, has_environment)                                                                       \
    EXPORT int name(const char *file, const char *first, ...)                                                          \
    {                                                                                                                  \
        va_list list;                                                                                                  \
        va_start(list, first);                                                                                         \
        int result = execute_list(source, file, first, &list, has_environment);                                        \
        va_end(list);                                                                                                  \
        return result;                                                                                                 \
    }

LIST_FORM(execl, BY_PATH, false)
LIST_FORM(execle, BY_PATH, true)
LIST_FORM(execlp, BY_SEARCH, false)

#define SPAWN_FORM(name, symbol)                                                                                       \
    EXPORT __typeof__(posix_spawn) versioned_##name;                                                                   \
    EXPORT_AS(name, symbol);                                                                                           \
    int versioned_##name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,                      \
                         const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])      \
    {                                                                                                                  \
        next_resolve();                                                                                                \
        struct environment_size size = environment_measure(environment);                                               \
        return next.name(pid, file, actions, attributes, arguments, REPAIRED(environment, size));                      \
    }

SPAWN_FORM(posix_spawn, "posix_spawn@@" VERSION_OF_SPAWN)
SPAWN_FORM(posix_spawnp, "posix_spawnp@@" VERSION_OF_SPAWN)
#ifdef VERSION_OF_OLD_SPAWN
SPAWN_FORM(old_posix_spawn, "posix_spawn@" VERSION_OF_OLD_SPAWN)
SPAWN_FORM(old_posix_spawnp, "posix_spawnp@" VERSION_OF_OLD_SPAWN)
#endif

/* system and popen use `environ`, which other threads read too. So the shell sets the variables instead. */
static char *wrap_command(const char *command)
{
    int saved_errno = errno;
    next_resolve();
    char *wrapped = environment_wrap_command(command);
    errno = saved_errno;
    return wrapped;
}

static void release_command(char *wrapped)
{
    int saved_errno = errno;
    next.free(wrapped);
    errno = saved_errno;
}

EXPORT int system(const char *command)
{
    char *wrapped = wrap_command(command);
    int status = next.system(wrapped ? wrapped : command);
    release_command(wrapped);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    char *wrapped = wrap_command(command);
    FILE *stream = next.popen(wrapped ? wrapped : command, mode);
    release_command(wrapped);
    return stream;
}
