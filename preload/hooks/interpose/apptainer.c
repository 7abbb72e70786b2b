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

#define JOINED(...) joined((const char *const[]){__VA_ARGS__, NULL})

enum { MOST_ADDED_VARIABLES = 4 };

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

/* What follows exec, run or shell; or NULL. A build must not keep anything of ours. */
static char *const *options_of_run(char *const arguments[])
{
    char *const *verb = arguments + 1;
    while (*verb && **verb == '-')
        verb += (strcmp(*verb, "-c") == 0 || strcmp(*verb, "--config") == 0) && verb[1] ? 2 : 1;
    bool runs = *verb && (strcmp(*verb, "exec") == 0 || strcmp(*verb, "run") == 0 || strcmp(*verb, "shell") == 0);
    return runs ? verb + 1 : NULL;
}

/* Whether Apptainer's own words have one that starts so, or that is a group of switches with one of these letters.
 * They end with the first word that is neither an option nor the value of one. */
static bool has_word(char *const *words, const char *start, const char *letters)
{
    for (bool may_be_value = false; *words; words++) {
        const char *word = *words;
        if (starts_with(word, start) || (*word == '-' && strcspn(word + 1, letters) < strspn(word + 1, "cCefinpuw")))
            return true;
        if (*word != '-' && !may_be_value)
            break;
        may_be_value = *word == '-' && !strchr(word, '=');
    }
    return false;
}

/* What the program would have preloaded without us, to follow our library; or NULL if that cannot be put into words.
 * Apptainer expands this after the image has set its variables, which override the host's. */
static const char *other_preloads(const struct variables *variables, char *const *options)
{
    if (has_word(options, "--no-eval", "") || has_word(options, "--compat", "") || has_word(options, "--oci", "") ||
        find(variables, "_NO_EVAL=") || find(variables, "_COMPAT="))
        return NULL;
    bool is_clean = has_word(options, "--cleanenv", "e") || has_word(options, "--containall", "C") ||
                    find(variables, "_CLEANENV=") || find(variables, "_CONTAINALL=");
    for (size_t i = 0; i < variables->count && !is_clean; i++) {
        const char *entry = variables->entries[i];
        if (starts_with(entry, "LD_PRELOAD="))
            return strpbrk(entry, "$`\\\"'}") ? NULL : JOINED(":${LD_PRELOAD:-", strchr(entry, '=') + 1, "}");
    }
    return "${LD_PRELOAD:+:$LD_PRELOAD}";
}

static void add_ours(struct variables *variables, char *const *options)
{
    const char *library = objects_our_path(), *inside = JOINED(LIBRARIES_FOLDER, base_name(library));
    /* Apptainer splits its list at commas and colons, and gives up on a file that is not there. */
    if (!inside || library[0] != '/' || strpbrk(library, ",:\"") || access(library, R_OK) != 0)
        return;
    prepend(variables, "_CONTAINLIBS=", library, ",", "");
    pass_on(variables, "ENV_" ENV_RECORDER "=", attach_recorder_name());
    pass_on(variables, "ENV_" ENV_SAMPLE "=", getenv(ENV_SAMPLE));
    const char *others = find(variables, "ENV_LD_PRELOAD=") ? "" : other_preloads(variables, options);
    if (others)
        prepend(variables, "ENV_LD_PRELOAD=", inside, ":", others);
}

void apptainer_restart(char *const arguments[], bool is_recording)
{
    static SET_ASIDE char program[PATH_MAX];
    if (!is_runtime(arguments[0]) || readlink("/proc/self/exe", program, sizeof program - 1) <= 0 ||
        !is_runtime(program))
        return;
    struct variables variables = {environment_without_library(MOST_ADDED_VARIABLES),
                                  .first_family = strcmp(base_name(program), "apptainer") != 0};
    if (!variables.entries)
        return;
    while (variables.entries[variables.count])
        variables.count++;
    char *const *options = options_of_run(arguments);
    if (is_recording && options && !has_word(options, "instance://", "")) /* an instance has its mounts already */
        add_ours(&variables, options);
    process_before_exec();
    next.execve(program, arguments, variables.entries);
    process_after_failed_exec();
}
