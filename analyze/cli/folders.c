#include "cli/folders.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/intern.h"
#include "memtrace/scheduler.h"
#include "memtrace/session.h"

bool is_plain_file(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

/* One with memtrace's own name is taken even if it does not open, so that the user hears why. */
static bool is_trace(const char *path)
{
    if (!is_plain_file(path))
        return false;
    if (starts_with(base_name(path), "memtrace-") && ends_with(path, ".zst"))
        return true;
    struct reader *reader = reader_open(path, &(const char *){NULL});
    if (reader)
        reader_close(reader);
    return reader;
}

static bool is_subfolder(const struct dirent *entry, const char *path)
{
    struct stat file;
    return entry->d_name[0] != '.' &&
           (entry->d_type == DT_UNKNOWN ? lstat(path, &file) == 0 && S_ISDIR(file.st_mode) : entry->d_type == DT_DIR);
}

static void list(const char *folder, enum reach reach, bool takes_any_name, path_list *paths, path_list *problems)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        vector_push(problems, intern_format("%s cannot be opened: %s", folder, strerror(errno)));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = strcmp(folder, ".") == 0 ? copy_text(name)
                                              : format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        if (reach == REACH_BELOW && is_subfolder(entries[i], path))
            list(path, reach, false, paths, problems);
        else if ((takes_any_name || ends_with(name, ".zst")) && is_trace(path))
            vector_push(paths, intern_text(path));
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
}

void folder_list(const char *folder, enum reach reach, path_list *paths, path_list *problems)
{
    list(folder, reach, true, paths, problems);
}

static void put_literally(FILE *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fprintf(out, "%s%c", strchr("*?[\\", text[i]) ? "\\" : "", text[i]);
}

/* A new string. */
static char *glob_for(const char *pattern)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const char *at = pattern; out && *at; at++) {
        const char *letter = *at == '%' ? at + 1 + strspn(at + 1, "0123456789") : "";
        if (*letter == 'u' && *user_name())
            put_literally(out, user_name(), strlen(user_name()));
        else if (isalpha((unsigned char)*letter))
            fputc('*', out);
        else
            put_literally(out, at, 1);
        at = isalpha((unsigned char)*letter) || *letter == '%' ? letter : at;
    }
    return out && fclose(out) == 0 ? text : copy_text(pattern);
}

static void add_folders(const char *pattern, path_list *folders)
{
    glob_t found = {0};
    glob(pattern, GLOB_ONLYDIR, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_folder(found.gl_pathv[i]))
            vector_push(folders, intern_text(found.gl_pathv[i]));
    globfree(&found);
}

path_list output_folders(void)
{
    path_list folders = {0};
    const char *output = getenv(ENV_OUTPUT);
    if (!output || !*output)
        return folders;
    char *pattern = glob_for(output);
    add_folders(pattern, &folders);
    if (!ends_with(pattern, "/") && !is_folder(output)) { /* it names files */
        pattern[base_name(pattern) - pattern] = '\0';
        add_folders(pattern, &folders);
    }
    free(pattern);
    return folders;
}

void paths_drop_repeats(path_list *paths)
{
    struct table seen = TABLE_OF(bool);
    size_t kept = 0;
    FOR_EACH (path, paths) {
        struct stat file;
        bool *is_seen =
            stat(*path, &file) == 0 ? table_at(&seen, hash_pair(file.st_dev, file.st_ino) | 1) : &(bool){false};
        if (!*is_seen)
            paths->items[kept++] = *path;
        *is_seen = true;
    }
    paths->count = kept;
    table_free(&seen);
}
