#include "hooks/interpose/apptainer.h"

#include <stdlib.h>

#include "hooks/elf/next.h"
#include "hooks/elf/objects.h"
#include "hooks/interpose/process.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/environment.h"
#include "memtrace/session.h"

/* Every image has this folder, so a library needs no overlay there, and --contain does not hide it. */
#define LIBRARIES_FOLDER "/.singularity.d/libs/"

/* Apptainer expands this after the image has set its own variables, so what the image preloads stays. */
#define IMAGE_PRELOAD "${LD_PRELOAD:+:$LD_PRELOAD}"

/* Our LD_PRELOAD also hides the host's. This variable carries that, and is dropped by whatever would have dropped it.
 */
#define HOST_PRELOAD "MEMTRACE_HOST_PRELOAD"
#define IMAGE_OR_HOST_PRELOAD ":${LD_PRELOAD:-${" HOST_PRELOAD ":-}}"

#define JOINED(...) joined((const char *const[]){__VA_ARGS__, NULL})

enum { MOST_ADDED_VARIABLES = 5 };

/* Apptainer reads Singularity's variables too. */
static const char *const families[] = {"APPTAINER", "SINGULARITY"};

struct variables {
    char **entries;
    size_t count, first_family;
};

static bool is_runtime(const char *path)
{
    return strcmp(base_name(path), "apptainer") == 0 || strcmp(base_name(path), "singularity") == 0;
}

static char *joined(const char *const parts[])
{
    size_t size = 1;
    for (const char *const *part = parts; *part; part++)
        size += strlen(*part);
    char *text = next.malloc(size), *out = text;
    for (const char *const *part = parts; text && *part; part++)
        out = stpcpy(out, *part);
    return text;
}

/* `name` ends with its equals sign. */
static char **find(const struct variables *variables, const char *name)
{
    for (size_t family = variables->first_family; family < LENGTH_OF(families); family++)
        for (char **entry = variables->entries; entry < variables->entries + variables->count; entry++)
            if (starts_with(*entry, families[family]) && starts_with(*entry + strlen(families[family]), name))
                return entry;
    return NULL;
}

/* Puts the value before the user's own. Where the user has none, `otherwise` follows it. */
static void prepend(struct variables *variables, const char *name, const char *value, const char *separator,
                    const char *otherwise)
{
    char **known = find(variables, name);
    const char *old = known ? strchr(*known, '=') + 1 : "";
    const char *family = families[known ? !starts_with(*known, families[0]) : variables->first_family];
    char *entry = JOINED(family, name, value, *old ? separator : "", known ? old : otherwise);
    if (entry)
        *(known ? known : &variables->entries[variables->count++]) = entry;
}

static void pass_on(struct variables *variables, const char *name, const char *value)
{
    if (value && !find(variables, name))
        prepend(variables, name, value, "", "");
}

static bool has_argument(char *const arguments[], const char *start)
{
    while (*++arguments)
        if (starts_with(*arguments, start))
            return true;
    return false;
}

/* An instance has its mounts already, and a build must not keep anything of ours. */
static bool starts_container(char *const arguments[])
{
    char *const *verb = arguments + 1;
    while (*verb && **verb == '-')
        verb += (strcmp(*verb, "-c") == 0 || strcmp(*verb, "--config") == 0) && verb[1] ? 2 : 1;
    return *verb && (strcmp(*verb, "exec") == 0 || strcmp(*verb, "run") == 0 || strcmp(*verb, "shell") == 0) &&
           !has_argument(arguments, "instance://");
}

/* Where nothing is expanded, our LD_PRELOAD would replace the image's. */
static bool may_preload(const struct variables *variables, char *const arguments[])
{
    static const char *const switches[][2] = {{"--no-eval", "_NO_EVAL="}, {"--compat", "_COMPAT="}, {"--oci", "_OCI="}};
    for (size_t i = 0; i < LENGTH_OF(switches); i++)
        if (has_argument(arguments, switches[i][0]) || find(variables, switches[i][1]))
            return find(variables, "ENV_LD_PRELOAD=");
    return true;
}

static void add_ours(struct variables *variables, char *const arguments[])
{
    const char *library = objects_our_path(), *inside = JOINED(LIBRARIES_FOLDER, base_name(library));
    /* Apptainer splits its list at commas and colons, and gives up on a file that is not there. */
    if (!inside || library[0] != '/' || strpbrk(library, ",:\"") || access(library, R_OK) != 0)
        return;
    prepend(variables, "_CONTAINLIBS=", library, ",", "");
    pass_on(variables, "ENV_" ENV_RECORDER "=", attach_recorder_name());
    pass_on(variables, "ENV_" ENV_SAMPLE "=", getenv(ENV_SAMPLE));
    if (!may_preload(variables, arguments))
        return;
    char *carrier = NULL;
    for (size_t i = 0; i < variables->count; i++)
        if (starts_with(variables->entries[i], "LD_PRELOAD="))
            carrier = JOINED(HOST_PRELOAD, strchr(variables->entries[i], '='));
    if (carrier)
        variables->entries[variables->count++] = carrier;
    prepend(variables, "ENV_LD_PRELOAD=", inside, ":", carrier ? IMAGE_OR_HOST_PRELOAD : IMAGE_PRELOAD);
}

void apptainer_restart(char *const arguments[], bool is_recording)
{
    static char program[PATH_MAX];
    if (!is_runtime(arguments[0]) || readlink("/proc/self/exe", program, sizeof program - 1) <= 0 ||
        !is_runtime(program))
        return;
    struct variables variables = {environment_without_library(MOST_ADDED_VARIABLES),
                                  .first_family = strcmp(base_name(program), "apptainer") != 0};
    if (!variables.entries)
        return;
    while (variables.entries[variables.count])
        variables.count++;
    if (is_recording && starts_container(arguments))
        add_ours(&variables, arguments);
    process_before_exec();
    next.execve(program, arguments, variables.entries);
    process_after_failed_exec();
}
