#include "cli/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/intern.h"

bool is_plain_file(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static bool is_trace(const char *path)
{
    struct reader *reader = is_plain_file(path) ? reader_open(path, &(const char *){NULL}) : NULL;
    if (reader)
        reader_close(reader);
    return reader;
}

/* One with memtrace's own name is taken even if it does not open, so that the user hears why. */
static const char *list_folder(const char *folder, path_list *paths)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return intern_format("%s cannot be opened: %s", folder, strerror(errno));
    size_t before = paths->count;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path = strcmp(folder, ".") == 0
                               ? intern_text(name)
                               : intern_format("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        if ((starts_with(name, "memtrace-") && ends_with(name, ".zst")) || is_trace(path))
            vector_push(paths, path);
        free(entries[i]);
    }
    free((void *)entries);
    return paths->count > before ? NULL
                                 : intern_format("there is no trace in %s. Make one with: memtrace COMMAND",
                                                 strcmp(folder, ".") == 0 ? "this folder" : folder);
}

static void keep_newest(path_list *paths)
{
    struct timespec newest = {0};
    FOR_EACH (path, paths) {
        struct stat file;
        if (stat(*path, &file) == 0 &&
            (file.st_mtim.tv_sec > newest.tv_sec ||
             (file.st_mtim.tv_sec == newest.tv_sec && file.st_mtim.tv_nsec >= newest.tv_nsec))) {
            newest = file.st_mtim;
            paths->items[0] = *path;
        }
    }
    paths->count = min_u64(paths->count, 1);
}

static void drop_repeats(path_list *paths)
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

const char *inputs_find(char *const *arguments, size_t count, path_list *paths)
{
    const char *error = count ? NULL : list_folder(".", paths);
    if (!count)
        keep_newest(paths);
    for (size_t i = 0; i < count && !error; i++) {
        struct stat file;
        if (stat(arguments[i], &file) == 0 && S_ISDIR(file.st_mode))
            error = list_folder(arguments[i], paths);
        else
            vector_push(paths, intern_text(arguments[i]));
    }
    drop_repeats(paths);
    return error;
}
