#include "cli/page_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/intern.h"
#include "render/html/html.h"

/* A damaged trace, or one of a later release, does not open, so only its first bytes are looked at. */
static bool starts_like_trace(int fd)
{
    char start[TRACE_MAGIC_SIZE + 1] = "";
    return read(fd, start, TRACE_MAGIC_SIZE) > 0 &&
           (starts_with(start, TRACE_MAGIC) || starts_with(start, "\x28\xb5\x2f\xfd"));
}

const char *page_file_objection(const char *path)
{
    struct stat file;
    bool is_trace = ends_with(path, ".zst"), exists = strcmp(path, "-") != 0 && stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        return intern_format("%s is a folder. Name the page first: memtrace-report --html job.html %s", path, path);
    if (is_trace && !exists)
        return intern_format("%s is a name for a trace. Name the page first: memtrace-report --html job.html %s", path,
                             path);
    if (!is_trace && exists && S_ISREG(file.st_mode)) {
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return intern_format("%s cannot be read (%s), so it is left as it is. Give the page another name.", path,
                                 strerror(errno));
        is_trace = starts_like_trace(fd);
        close(fd);
    }
    return is_trace ? intern_format("--html would write its page over the trace %s. Name the page first: "
                                    "memtrace-report --html job.html %s",
                                    path, path)
                    : NULL;
}

/* Closes the file. Returns an errno, or 0. */
static int fill(FILE *file, const struct job *job, size_t top, bool reloads)
{
    if (!file)
        return errno;
    render_html(file, job, top, reloads);
    int error = fflush(file) != 0 || ferror(file) ? (errno ? errno : EIO) : 0;
    return fclose(file) != 0 && !error ? errno : error;
}

const char *page_file_write(const char *path, const struct job *job, size_t top, bool reloads)
{
    if (strcmp(path, "-") == 0) {
        render_html(stdout, job, top, false);
        return NULL;
    }
    signal(SIGXFSZ, SIG_IGN);
    struct stat old;
    bool exists = lstat(path, &old) == 0;
    /* Links and devices are written through, and so is a file in a folder that takes no new one. */
    bool is_replaceable = !exists || (S_ISREG(old.st_mode) && access(path, W_OK) == 0);
    const char *draft_path = intern_format("%s.%d.part", path, (int)getpid());
    FILE *draft = is_replaceable ? fopen(draft_path, "wxe") : NULL;
    bool has_draft = draft;
    if (draft && exists)
        fchmod(fileno(draft), old.st_mode & ACCESSPERMS);
    int error = fill(draft ? draft : fopen(path, "we"), job, top, reloads);
    if (has_draft && !error && rename(draft_path, path) != 0)
        error = errno;
    if (has_draft && error)
        unlink(draft_path);
    return error ? intern_format("cannot write %s: %s", path, strerror(error)) : NULL;
}
