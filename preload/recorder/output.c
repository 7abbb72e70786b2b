#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zstd.h>

#include "memtrace/containers.h"
#include "memtrace/records.h"
#include "memtrace/session.h"

enum { MAX_NUMBERED_NAMES = 10000 };

/* A value from the environment must not add a folder to the name. */
static void put_value(FILE *out, const char *value, size_t width)
{
    bool is_number = *value && strspn(value, "0123456789") == strlen(value);
    for (size_t length = strlen(value); is_number && length < min_u64(width, 10); length++)
        fputc('0', out);
    for (; *value; value++)
        fputc(*value == '/' ? '_' : *value, out);
}

static const char *value_of(char letter, const struct output_facts *facts)
{
    const struct job_identity *job = &facts->job;
    const char *job_id = *job->job_id ? job->job_id : facts->unique;
    switch (letter) {
    case 'j':
        return job_id;
    case 'A':
        return *job->array_job_id ? job->array_job_id : job_id;
    case 'a':
        return *job->array_task ? job->array_task : "0";
    case 's':
        return *job->step ? job->step : "0";
    case 'r':
        return *job->restart ? job->restart : "0";
    case 'N':
        return facts->host;
    case 'x':
        return job->job_name;
    case 'u':
        return facts->user;
    case '%':
        return "%";
    default:
        return NULL;
    }
}

static char *expand(const char *pattern, const struct output_facts *facts, char used[128])
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const char *at = pattern; out && *at; at++) {
        char *letter = NULL;
        size_t width = *at == '%' ? strtoul(at + 1, &letter, 10) : 0;
        const char *value = letter ? value_of(*letter, facts) : NULL;
        if (value) {
            put_value(out, value, width);
            used[(int)*letter] = true;
            at = letter;
        } else {
            fputc(*at, out);
        }
    }
    return out && fclose(out) == 0 ? text : copy_text(pattern);
}

static char *with_suffix(const char *path, const char *suffix)
{
    const char *extension = strrchr(base_name(path), '.');
    if (!extension || extension == base_name(path))
        extension = path + strlen(path);
    return format_text("%.*s%s%s", (int)(extension - path), path, suffix, extension);
}

char *output_name(const char *pattern, const struct output_facts *facts)
{
    const struct job_identity *job = &facts->job;
    char used[128] = {0}, standard[64] = "memtrace-";
    if (!pattern) {
        append_text(standard, sizeof standard, *job->array_task ? "%A_%a" : "%j");
        append_text(standard, sizeof standard, *job->step ? ".%s" : "");
        append_text(standard, sizeof standard, *job->restart ? ".r%r" : "");
        append_text(standard, sizeof standard, job->is_batch_job ? ".%N.zst" : ".zst");
        return expand(standard, facts, used);
    }
    char *name = expand(pattern, facts, used), missing[16] = "";
    append_text(missing, sizeof missing, *job->array_task && !used['a'] && !used['j'] ? "_%a" : "");
    append_text(missing, sizeof missing, facts->has_many_nodes && !used['N'] ? ".%N" : "");
    char *suffix = expand(missing, facts, used), *result = starts_with(name, "/dev/") && !starts_with(name, "/dev/shm/")
                                                               ? copy_text(name)
                                                               : with_suffix(name, suffix);
    free(suffix);
    free(name);
    return result;
}

static bool has_job_record(const uint8_t *at, const uint8_t *end, const char *job_id)
{
    static struct record record;
    while (record_decode(&at, end, &record) == DECODE_OK) {
        if (record.type == RECORD_JOB) {
            struct job_record job;
            record_unpack(&record, &job);
            return strcmp(job.job_id, job_id) == 0;
        }
    }
    return false;
}

enum occupant { OLD_TRACE, TRACE_IN_USE, NOT_A_TRACE };

static enum occupant examine(int fd, const struct job_identity *job)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return TRACE_IN_USE;
    uint8_t packed[8192], plain[8192];
    ssize_t length = read(fd, packed, sizeof packed);
    if (length == 0)
        return OLD_TRACE;
    ZSTD_inBuffer in = {packed, length > 0 ? (size_t)length : 0, 0};
    ZSTD_outBuffer out = {plain, sizeof plain, 0};
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (stream)
        ZSTD_decompressStream(stream, &out, &in);
    ZSTD_freeDStream(stream);
    if (out.pos <= TRACE_MAGIC_SIZE || memcmp(plain, TRACE_MAGIC, TRACE_MAGIC_SIZE) != 0)
        return NOT_A_TRACE;
    return job->is_batch_job && has_job_record(plain + TRACE_MAGIC_SIZE + 1, plain + out.pos, job->job_id)
               ? TRACE_IN_USE
               : OLD_TRACE;
}

/* Only an earlier job's trace gives way, and by being unlinked: nothing is ever written through a link. Returns a
 * descriptor for a pipe or a device, else -1. */
static int make_way(struct output *output, const struct job_identity *job)
{
    struct stat file;
    if (lstat(output->path, &file) != 0)
        return -1;
    if (S_ISCHR(file.st_mode) || (S_ISFIFO(file.st_mode) && file.st_uid == geteuid()))
        return open(output->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    int fd = S_ISREG(file.st_mode) && file.st_uid == geteuid()
                 ? open(output->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    enum occupant occupant = fd < 0 ? NOT_A_TRACE : examine(fd, job);
    if (fd >= 0)
        close(fd);
    if (occupant == OLD_TRACE)
        unlink(output->path);
    else if (occupant == NOT_A_TRACE)
        output->warning = format_text("%s is %s, so it is left as it is", output->path,
                                      S_ISLNK(file.st_mode) ? "a link"
                                      : fd < 0              ? "not a trace of yours"
                                                            : "not a trace");
    return -1;
}

static void create(struct output *output)
{
    char *wanted = copy_text(output->path);
    for (unsigned number = 2; number < MAX_NUMBERED_NAMES; number++) {
        output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
        if (output->fd >= 0 || errno != EEXIST)
            break;
        char suffix[16];
        snprintf(suffix, sizeof suffix, "-%u", number);
        free(output->path);
        output->path = with_suffix(wanted, suffix);
    }
    if (output->fd < 0)
        output->error = format_text("cannot create %s: %s", wanted, strerror(errno));
    else
        flock(output->fd, LOCK_EX | LOCK_NB); /* tells readers and other recorders that it is still being written */
    free(wanted);
}

static bool is_folder(const char *path)
{
    struct stat file;
    if (ends_with(path, "/"))
        mkdir(path, 0777);
    return ends_with(path, "/") || (stat(path, &file) == 0 && S_ISDIR(file.st_mode));
}

struct output output_open(void)
{
    struct utsname host = {0};
    uname(&host);
    host.nodename[strcspn(host.nodename, ".")] = '\0';
    char unique[32];
    time_t now = time(NULL);
    strftime(unique, sizeof unique, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    struct output_facts facts = {.job = job_identity(), .user = getenv("USER"), .unique = unique};
    facts.host = *facts.job.node ? facts.job.node : host.nodename;
    facts.user = facts.user ? facts.user : "user";
    facts.has_many_nodes = environment_number("SLURM_STEP_NUM_NODES", 1) > 1;

    const char *pattern = getenv(ENV_OUTPUT);
    if (!pattern || !*pattern)
        pattern = environment_flag(ENV_AUTO) && *facts.job.submit_folder ? facts.job.submit_folder : ".";
    char used[128] = {0}, *folder = expand(pattern, &facts, used);
    struct output output = {.fd = -1};
    if (is_folder(folder)) {
        char *name = output_name(NULL, &facts);
        output.path = strcmp(folder, ".") == 0 ? copy_text(name)
                                               : format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        free(name);
    } else {
        output.path = output_name(pattern, &facts);
        output.fd = make_way(&output, &facts.job);
    }
    free(folder);
    if (output.fd < 0)
        create(&output);

    char *whole_path = output.fd < 0 ? NULL : realpath(output.path, NULL);
    if (whole_path) {
        free(output.path);
        output.path = whole_path;
    }
    return output;
}
