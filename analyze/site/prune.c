#include "site/prune.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "explain/report.h"
#include "trace/remote_writer.h"

/* Another node's lock may not be seen from here, and then only silence shows that its recorder has gone. */
enum {
    SILENCE_S = 120,          /* a living recorder writes more often than this */
    SUSPENSION_S = 7 * 86400, /* but not while its job is suspended, which leaves the trace without an end */
    MAX_DEPTH = 64,           /* each level holds a descriptor */
};

static bool is_older(uint64_t unix_s, uint64_t age_s)
{
    return excess((uint64_t)time(NULL), unix_s) >= age_s;
}

static bool has_live_process(const struct facts *facts)
{
    FOR_EACH (process, &facts->processes)
        if (process_is_of_job(process) && !process->has_ended)
            return true;
    return !facts->processes.count;
}

static bool has_ended_long_ago(const struct facts *facts, const struct stat *file, bool has_lock, uint64_t age_s)
{
    if (!has_lock || !trace_is_of_this_host(facts))
        age_s = max_u64(age_s, has_live_process(facts) ? SUSPENSION_S : SILENCE_S);
    return is_older((uint64_t)file->st_mtime, age_s) &&
           is_older((facts->header.start_unix_us + facts->end.time_us) / SECOND_US, age_s);
}

/* It is read through the descriptor, as its name could lead to another file by now. */
static bool is_old_trace(int fd, const struct stat *file, uint64_t age_s)
{
    bool has_lock = flock(fd, LOCK_SH | LOCK_NB) == 0;
    if (!has_lock && errno == EWOULDBLOCK)
        return false;
    const char *path = intern_format("/proc/self/fd/%d", fd), *error = NULL;
    struct reader *reader = reader_open(path, &error);
    if (!reader)
        return false;
    struct catalog catalog = catalog_new(file->st_uid);
    struct facts facts;
    bool is_old = facts_read(reader, path, &facts, &catalog, &error) && !facts.damage && !facts.following &&
                  has_ended_long_ago(&facts, file, has_lock, age_s);
    facts_free(&facts);
    catalog_free(&catalog);
    reader_close(reader);
    reports_release();
    return is_old;
}

static bool is_same_file(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino && first->st_size == second->st_size &&
           first->st_mtime == second->st_mtime;
}

static void tell_problem(struct pruning *pruning, const char *path, const char *action)
{
    char *problem = format_text("cannot be %s: %s", action, strerror(errno));
    pruning->problems++;
    pruning->tell(path, problem);
    free(problem);
}

static void prune_file(struct pruning *pruning, int folder, const char *name, const char *path, const struct stat *file)
{
    bool is_plain = S_ISREG(file->st_mode) && (file->st_mode & S_IWUSR);
    int fd = is_plain ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    struct stat opened, named;
    if (is_plain && fd < 0) {
        if (errno != ENOENT)
            tell_problem(pruning, path, "read");
    } else if (!is_plain || fstat(fd, &opened) != 0 || !is_same_file(file, &opened) ||
               !is_old_trace(fd, file, pruning->age_s) || fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
               !is_same_file(file, &named)) {
        pruning->spared++;
    } else if (pruning->is_dry || unlinkat(folder, name, 0) == 0) {
        pruning->deleted++;
        pruning->deleted_bytes += (uint64_t)file->st_size;
        pruning->tell(path, NULL);
    } else if (errno != ENOENT) {
        tell_problem(pruning, path, "deleted");
    }
    if (fd >= 0)
        close(fd);
}

/* Closes `folder`, which is -1 if it could not be opened. */
static void prune_folder(struct pruning *pruning, int folder, const char *path, unsigned depth)
{
    struct dirent **entries = NULL;
    struct stat self = {0}, file;
    int count = folder >= 0 && fstat(folder, &self) == 0 ? scandirat(folder, ".", &entries, NULL, versionsort) : -1;
    if (count < 0)
        tell_problem(pruning, path, "opened");
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *inner = format_text("%s%s%s", path, ends_with(path, "/") ? "" : "/", name);
        bool is_here =
            *name != '.' && fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && file.st_dev == self.st_dev;
        if (is_here && S_ISDIR(file.st_mode) && depth < MAX_DEPTH)
            prune_folder(pruning, openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), inner,
                         depth + 1);
        else if (is_here && ends_with(name, ".zst") && is_older((uint64_t)file.st_mtime, pruning->age_s))
            prune_file(pruning, folder, name, inner, &file);
        free(inner);
        free(entries[i]);
    }
    free((void *)entries);
    if (folder >= 0)
        close(folder);
}

void prune_below(const char *folder, struct pruning *pruning)
{
    prune_folder(pruning, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder, 0);
}
