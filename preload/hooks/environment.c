#include "environment.h"

#include <stdlib.h>

#include "memtrace/session.h"
#include "objects.h"

#define PRELOAD "LD_PRELOAD="

enum {
    MAX_ENTRIES = 1024, /* their copy goes on the caller's stack */
    MAX_PRELOAD_BYTES = 4096,
};

static char preload_entry[sizeof PRELOAD + 1024];
static char recorder_entry[sizeof ENV_RECORDER + SESSION_NAME_SIZE];
static char sample_entry[sizeof ENV_SAMPLE + 32];
static bool is_automatic;

const char *environment_prefix(void)
{
    static char prefix[PATH_MAX];
    prefix[0] = '\0';
    const char *path = objects_our_path();
    append_text(prefix, sizeof prefix, path);
    /* A link to the library, as in a software stack's view, may lie in another tree. */
    ssize_t length = readlink(path, prefix, sizeof prefix - 1);
    if (length > 0 && prefix[0] == '/') {
        prefix[length] = '\0';
    } else {
        prefix[0] = '\0';
        append_text(prefix, sizeof prefix, path);
    }
    prefix[base_name(prefix) - prefix] = '\0';
    append_text(prefix, sizeof prefix, "..");
    return prefix;
}

static void remember(char *entry, size_t size, const char *name, const char *value)
{
    if (!value || !append_text(entry, size, name) || !append_text(entry, size, value))
        entry[0] = '\0';
}

void environment_remember(const char *recorder_name)
{
    const char *path = objects_our_path();
    bool is_usable = path[0] == '/' && !strpbrk(path, " :");
    remember(preload_entry, sizeof preload_entry, PRELOAD, is_usable ? path : NULL);
    remember(recorder_entry, sizeof recorder_entry, ENV_RECORDER "=", recorder_name);
    remember(sample_entry, sizeof sample_entry, ENV_SAMPLE "=", getenv(ENV_SAMPLE));
    is_automatic = environment_flag(ENV_AUTO);
}

static const char *find(char *const environment[], const char *name_and_sign)
{
    for (size_t i = 0; environment && environment[i]; i++)
        if (starts_with(environment[i], name_and_sign))
            return environment[i];
    return NULL;
}

void environment_publish(void)
{
    const char *present = find(environ, ENV_RECORDER "=");
    if (present && strcmp(present, recorder_entry) == 0)
        return;
    /* The C library's own: a shell defines putenv for itself, and is not ready for it yet. */
    int (*put)(char *) = (int (*)(char *))objects_find_libc_symbol("putenv");
    if (put)
        put(recorder_entry);
}

static bool lacks_library(char *const environment[])
{
    const char *preload = find(environment, PRELOAD);
    return !preload || !strstr(preload, base_name(preload_entry));
}

static bool needs_restoring(char *const environment[])
{
    if (!preload_entry[0] || find(environment, ENV_DISABLE "="))
        return false;
    bool has_recorder = find(environment, ENV_RECORDER "=");
    bool was_unloaded = is_automatic && has_recorder && !find(environment, ENV_AUTO "=");
    /* In a container, or after chroot, the library may not be there; the dynamic linker would complain. */
    return (!has_recorder || lacks_library(environment)) && !was_unloaded && access(objects_our_path(), R_OK) == 0;
}

struct environment_size environment_measure(char *const environment[])
{
    int saved_errno = errno;
    bool is_needed = needs_restoring(environment);
    errno = saved_errno;
    size_t count = 0;
    while (is_needed && environment && environment[count])
        count++;
    const char *preload = is_needed ? find(environment, PRELOAD) : NULL;
    size_t text_bytes = strlen(preload_entry) + (preload ? strlen(preload) : 0) + 1;
    if (!is_needed || count > MAX_ENTRIES || text_bytes > MAX_PRELOAD_BYTES)
        return (struct environment_size){0};
    return (struct environment_size){count + MAX_ADDED_VARIABLES, text_bytes};
}

char **environment_restore(char *const environment[], char **entries, char *text)
{
    bool adds_library = lacks_library(environment);
    size_t count = 0;
    for (size_t i = 0; environment && environment[i]; i++)
        if (!adds_library || !starts_with(environment[i], PRELOAD))
            entries[count++] = environment[i];
    if (adds_library) {
        const char *preload = find(environment, PRELOAD), *others = preload ? preload + strlen(PRELOAD) : "";
        stpcpy(stpcpy(stpcpy(text, preload_entry), *others ? ":" : ""), others);
        entries[count++] = text;
    }
    if (!find(environment, ENV_RECORDER "="))
        entries[count++] = recorder_entry;
    if (sample_entry[0] && !find(environment, ENV_SAMPLE "="))
        entries[count++] = sample_entry;
    entries[count] = NULL;
    return entries;
}

static bool append_export(char *buffer, size_t size, const char *entry, const char *suffix)
{
    return !strchr(entry, '\'') && append_text(buffer, size, "export '") && append_text(buffer, size, entry) &&
           append_text(buffer, size, "'") && append_text(buffer, size, suffix) && append_text(buffer, size, "; ");
}

bool environment_shell_prologue(char *buffer, size_t size)
{
    buffer[0] = '\0';
    if (!environment_measure(environ).entries)
        return true;
    return (!lacks_library(environ) || append_export(buffer, size, preload_entry, "\"${LD_PRELOAD:+:$LD_PRELOAD}\"")) &&
           (find(environ, ENV_RECORDER "=") || append_export(buffer, size, recorder_entry, "")) &&
           (!sample_entry[0] || find(environ, ENV_SAMPLE "=") || append_export(buffer, size, sample_entry, ""));
}
