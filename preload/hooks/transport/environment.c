#include "hooks/transport/environment.h"

#include <stdlib.h>

#include "hooks/elf/next.h"
#include "hooks/elf/objects.h"
#include "memtrace/session.h"

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS ": "

/* Followed by a letter for each variable that was added or changed on the way through exec. */
#define ADDED "MEMTRACE_ADDED="
#define ADDED_SIZE sizeof(ADDED "prs")

enum {
    MAX_ADDED_VARIABLES = 4,  /* those three, and the one that lists them */
    MAX_ENTRIES = 1024,       /* their copy goes on the caller's stack */
    MAX_PRELOAD_BYTES = 4096, /* and so does this */
    MAX_SIZE_TEXT_BYTES = 32, /* any 64-bit number and a unit */
};

static const char *library_path; /* NULL if LD_PRELOAD cannot hold it, or nothing is being recorded */
static char recorder_entry[sizeof ENV_RECORDER + SESSION_NAME_SIZE];
static char sample_entry[sizeof ENV_SAMPLE + MAX_SIZE_TEXT_BYTES];
static bool is_automatic;

/* One library in LD_PRELOAD's list. */
struct listed {
    const char *start;
    size_t length;
};

/* What an environment needs before it is passed on. */
struct repair {
    const char *preload; /* the caller's list, or NULL */
    struct listed library;
    bool puts_first, takes_out, adds_recorder, adds_sample;
};

const char *environment_prefix(void)
{
    static SET_ASIDE char prefix[PATH_MAX];
    const char *path = objects_our_path();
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
    entry[0] = '\0';
    if (!value || !append_text(entry, size, name) || !append_text(entry, size, value))
        entry[0] = '\0';
}

void environment_remember(const char *recorder_name)
{
    const char *path = objects_our_path();
    library_path = path[0] == '/' && !strchr(path, ':') && !strchr(path, ' ') ? path : NULL;
    remember(recorder_entry, sizeof recorder_entry, ENV_RECORDER "=", recorder_name);
    remember(sample_entry, sizeof sample_entry, ENV_SAMPLE "=", getenv(ENV_SAMPLE));
    is_automatic = environment_flag(ENV_AUTO);
}

static const char *value_in(char *const environment[], const char *name_and_sign)
{
    for (size_t i = 0; environment && environment[i]; i++)
        if (starts_with(environment[i], name_and_sign))
            return environment[i] + strlen(name_and_sign);
    return NULL;
}

/* Any installation's library counts, as two in one process would record everything twice. */
static struct listed find_library(const char *list)
{
    const char *name = base_name(objects_our_path());
    size_t name_length = strlen(name);
    while (list && *(list += strspn(list, SEPARATORS))) {
        size_t length = strcspn(list, SEPARATORS);
        if (length >= name_length && memcmp(list + length - name_length, name, name_length) == 0)
            return (struct listed){list, length};
        list += length;
    }
    return (struct listed){0};
}

/* Returns the entry as the caller of exec had it, or NULL if there was none. */
static char *without_additions(char *entry, const char *added)
{
    static SET_ASIDE char original[MAX_PRELOAD_BYTES];
    if (starts_with(entry, ADDED) || (strchr(added, 'r') && starts_with(entry, ENV_RECORDER "=")) ||
        (strchr(added, 's') && starts_with(entry, ENV_SAMPLE "=")))
        return NULL;
    if (!strchr(added, 'p') || !starts_with(entry, PRELOAD))
        return entry;
    const char *list = entry + strlen(PRELOAD);
    struct listed library = find_library(list);
    if (library.start != list)
        return entry;
    if (!list[library.length])
        return NULL;
    remember(original, sizeof original, PRELOAD, list + library.length + 1);
    return original[0] ? original : entry;
}

void environment_settle(bool is_recording)
{
    const char *added = value_in(environ, ADDED), *recorder = value_in(environ, ENV_RECORDER "=");
    if (added) { /* in place, as unsetenv does it: main's third argument is this array too */
        size_t kept = 0;
        for (size_t i = 0; environ[i]; i++) {
            char *entry = without_additions(environ[i], added);
            environ[i] = NULL;
            environ[kept] = entry;
            kept += entry != NULL;
        }
    } else if (is_recording && !(recorder && ends_with(recorder_entry, recorder) && *recorder)) {
        /* The C library's own: a shell defines putenv for itself, and is not ready for it yet. */
        int (*put)(char *) = (int (*)(char *))objects_find_libc_symbol("putenv");
        if (put)
            put(recorder_entry);
    }
}

static struct repair plan_repair(char *const environment[])
{
    struct repair repair = {.preload = value_in(environment, PRELOAD)};
    repair.library = find_library(repair.preload);
    bool has_recorder = value_in(environment, ENV_RECORDER "=");
    bool was_unloaded = is_automatic && has_recorder && !value_in(environment, ENV_AUTO "=");
    if (!library_path || was_unloaded || value_in(environment, ENV_DISABLE "="))
        return repair;
    /* After chroot or a change of user the library may be out of reach, and the dynamic linker would complain. */
    int saved_errno = errno;
    bool is_reachable = access(library_path, R_OK) == 0;
    errno = saved_errno;
    if (is_reachable) {
        repair.puts_first = !repair.library.start || repair.library.start != repair.preload;
        repair.adds_recorder = !has_recorder;
        repair.adds_sample = !has_recorder && sample_entry[0] && !value_in(environment, ENV_SAMPLE "=");
    } else {
        repair.takes_out = repair.library.start && starts_with(repair.library.start, library_path);
    }
    return repair;
}

struct environment_size environment_measure(char *const environment[])
{
    struct repair repair = plan_repair(environment);
    if (!repair.puts_first && !repair.takes_out && !repair.adds_recorder)
        return (struct environment_size){0};
    size_t count = 0;
    while (environment && environment[count])
        count++;
    size_t text_bytes = ADDED_SIZE + sizeof PRELOAD + max_u64(strlen(library_path), repair.library.length) + 1 +
                        (repair.preload ? strlen(repair.preload) : 0);
    if (count > MAX_ENTRIES || text_bytes > MAX_PRELOAD_BYTES)
        return (struct environment_size){0};
    return (struct environment_size){count + MAX_ADDED_VARIABLES + 1, text_bytes};
}

static char *write_preload(const struct repair *repair, char *text)
{
    char *out = stpcpy(text, PRELOAD);
    const struct listed *library = &repair->library;
    if (repair->takes_out) {
        const char *rest = library->start + library->length;
        stpcpy(mempcpy(out, repair->preload, (size_t)(library->start - repair->preload)), rest + (*rest != '\0'));
        return text;
    }
    out = library->start ? mempcpy(out, library->start, library->length) : stpcpy(out, library_path);
    stpcpy(stpcpy(out, repair->preload ? ":" : ""), repair->preload ? repair->preload : "");
    return text;
}

char **environment_without_library(size_t spare)
{
    struct repair repair = {.preload = value_in(environ, PRELOAD), .takes_out = true};
    repair.library = find_library(repair.preload);
    if (!repair.library.start)
        return NULL;
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    size_t entries_bytes = (count + spare + 1) * sizeof(char *);
    char **entries = next.calloc(1, entries_bytes + sizeof PRELOAD + strlen(repair.preload));
    if (!entries)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environ[i], ADDED) && !starts_with(environ[i], PRELOAD))
            entries[kept++] = environ[i];
    char *preload = write_preload(&repair, (char *)entries + entries_bytes);
    entries[kept] = preload[strlen(PRELOAD)] ? preload : NULL;
    return entries;
}

/* Writes the entries that are new or changed, and returns how many. */
static size_t write_repairs(const struct repair *repair, char **entries, char *text)
{
    size_t count = 0;
    char *letters = stpcpy(text, ADDED);
    if (repair->puts_first || repair->takes_out) {
        entries[count++] = write_preload(repair, text + ADDED_SIZE);
        letters = stpcpy(letters, "p");
    }
    if (repair->adds_recorder) {
        entries[count++] = recorder_entry;
        letters = stpcpy(letters, "r");
    }
    if (repair->adds_sample) {
        entries[count++] = sample_entry;
        stpcpy(letters, "s");
    }
    if (!repair->takes_out)
        entries[count++] = text;
    return count;
}

char **environment_repair(char *const environment[], char **entries, char *text)
{
    struct repair repair = plan_repair(environment);
    size_t count = 0;
    for (size_t i = 0; environment && environment[i]; i++)
        if (!starts_with(environment[i], ADDED) &&
            !((repair.puts_first || repair.takes_out) && starts_with(environment[i], PRELOAD)))
            entries[count++] = environment[i];
    entries[count + write_repairs(&repair, entries + count, text)] = NULL;
    return entries;
}

static char *write_quoted(char *out, const char *text)
{
    out = stpcpy(out, " '");
    for (; *text; text++)
        out = *text == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, text, 1);
    return stpcpy(out, "'");
}

char *environment_wrap_command(const char *command)
{
    enum {
        QUOTED_BYTES_PER_BYTE = 4,          /* what a quote becomes */
        FIXED_BYTES = 512,                  /* the shell's words, and our two short variables */
        LONGEST_ARGUMENT_BYTES = 128 << 10, /* the kernel's MAX_ARG_STRLEN */
    };
    struct environment_size size = environment_measure(environ);
    if (!command || !size.entries)
        return NULL;
    char text[size.text_bytes], *entries[MAX_ADDED_VARIABLES];
    struct repair repair = plan_repair(environ);
    size_t count = repair.takes_out ? 0 : write_repairs(&repair, entries, text);
    char *wrapped = count ? next.malloc((strlen(command) + sizeof text) * QUOTED_BYTES_PER_BYTE + FIXED_BYTES) : NULL;
    if (!wrapped)
        return NULL;
    char *out = stpcpy(wrapped, "export");
    for (size_t i = 0; i < count; i++)
        out = write_quoted(out, entries[i]);
    out = stpcpy(write_quoted(stpcpy(out, "; exec /bin/sh -c"), command), " sh");
    if (out - wrapped < LONGEST_ARGUMENT_BYTES)
        return wrapped;
    next.free(wrapped);
    return NULL;
}
