#include "recorder/output/trace_file.h"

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
#include "memtrace/scheduler.h"
#include "memtrace/session.h"
#include "recorder/output/support_group.h"
#include "recorder/output/whole_file.h"

enum {
    MAX_NUMBERED_NAMES = 10000, /* ends the search on a file system where every name seems to exist */
    LOCK_ATTEMPTS = 1000,       /* a millisecond apart; whoever examines the file holds its lock for one read */
    MOST_PADDED_DIGITS = 10,    /* as in sbatch's file name patterns */
};

/* What names a trace. */
struct name_facts {
    struct job_identity job;
    const char *host, *user;
    const char *unique;                  /* stands in for the job id outside a scheduler */
    const char *node_index, *first_rank; /* within the step; may be NULL */
    bool has_many_nodes;
};

/* A value from the environment must not add a folder to the name, nor a shell's pattern, as PBS's 12[3].server would.
 */
static void put_value(FILE *out, const char *value, size_t width)
{
    bool is_number = *value && strspn(value, "0123456789") == strlen(value);
    for (size_t length = strlen(value); is_number && length < min_u64(width, MOST_PADDED_DIGITS); length++)
        fputc('0', out);
    for (; *value; value++)
        if (*value != ']')
            fputc(*value == '/' || *value == '[' ? '_' : *value, out);
}

static const char *value_of(char letter, const struct name_facts *facts)
{
    const struct job_identity *job = &facts->job;
    const char *job_id = *job->job_id ? job->job_id : facts->unique;
    switch (letter) {
    case 'j':
    case 'J':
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
    case 'n':
        return facts->node_index ? facts->node_index : "0";
    case 't':
        return facts->first_rank ? facts->first_rank : "0";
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

static char *expand(const char *pattern, const struct name_facts *facts, char used[128])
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
            if (*letter == 'J' && *facts->job.step) {
                fputc('.', out);
                put_value(out, facts->job.step, 0);
            }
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

/* The file name for a pattern, or for NULL the default name. A new string. */
static char *name_for(const char *pattern, const struct name_facts *facts)
{
    const struct job_identity *job = &facts->job;
    char used[128] = {0}, standard[64] = "memtrace-";
    bool is_in_job_id = strchr(job->job_id, '[');
    if (!pattern) {
        append_text(standard, sizeof standard, *job->array_task && !is_in_job_id ? "%A_%a" : "%j");
        append_text(standard, sizeof standard, *job->step ? ".%s" : "");
        append_text(standard, sizeof standard, *job->restart ? ".r%r" : "");
        append_text(standard, sizeof standard, job->is_batch_job ? ".%N.zst" : ".zst");
        return expand(standard, facts, used);
    }
    char *name = expand(pattern, facts, used), missing[16] = "";
    bool has_own_id = is_in_job_id || strcmp(job->scheduler, "slurm") == 0; /* elsewhere an array's tasks share one */
    bool names_task = used['a'] || (has_own_id && (used['j'] || used['J']));
    bool names_node = used['N'] || (used['n'] && facts->node_index) || (used['t'] && facts->first_rank);
    append_text(missing, sizeof missing, *job->array_task && !names_task ? "_%a" : "");
    append_text(missing, sizeof missing, facts->has_many_nodes && !names_node ? ".%N" : "");
    char *suffix = expand(missing, facts, used), *result = starts_with(name, "/dev/") && !starts_with(name, "/dev/shm/")
                                                               ? copy_text(name)
                                                               : with_suffix(name, suffix);
    free(suffix);
    free(name);
    return result;
}

static bool has_job_record(const uint8_t *at, const uint8_t *end, const char *job_id)
{
    struct record record;
    struct job_record job = {0};
    while (!job.job_id && record_decode(&at, end, &record) == DECODE_OK)
        if (record.type == RECORD_JOB)
            record_unpack(&record, &job);
    return job.job_id && strcmp(job.job_id, job_id) == 0;
}

enum occupant { OLD_TRACE, TRACE_IN_USE, NOT_A_TRACE };

static enum occupant examine(int fd, const struct job_identity *job)
{
    struct stat file;
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || (fstat(fd, &file) == 0 && !file.st_nlink))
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

/* The recorder has none of the job's. */
static bool names_a_descriptor(const char *path)
{
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
}

/* Only an earlier job's trace gives way, and by being unlinked: nothing is ever written through a link. Returns a
 * descriptor for a pipe or a device, else -1. */
static int make_way(struct trace_file *output, const struct job_identity *job)
{
    struct stat file;
    if (names_a_descriptor(output->path)) {
        output->error =
            format_text("cannot write the trace to %s: a trace is binary, and does not go into the job's own "
                        "streams. Name a file, or a named pipe",
                        output->path);
        return -1;
    }
    if (lstat(output->path, &file) != 0)
        return -1;
    if (S_ISCHR(file.st_mode) || (S_ISFIFO(file.st_mode) && file.st_uid == geteuid()))
        return open(output->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    int fd =
        S_ISREG(file.st_mode) && file.st_uid == geteuid()
            ? open(output->path, (file.st_mode & S_IWUSR ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
            : -1;
    enum occupant occupant = fd < 0 ? NOT_A_TRACE : examine(fd, job);
    if (occupant == OLD_TRACE) /* under the lock, or the name might already be another recorder's */
        unlink(output->path);
    else if (occupant == NOT_A_TRACE)
        output->warning = format_text("%s is %s, so it is left as it is", output->path,
                                      S_ISLNK(file.st_mode) ? "a link"
                                      : fd < 0              ? "not a trace of yours"
                                                            : "not a trace");
    if (fd >= 0)
        close(fd);
    return -1;
}

/* The lock tells readers and other recorders that the trace is still being written. Until it is taken, one of them
 * may take the empty file for a leftover. */
static int create_locked(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    struct stat file;
    if (fd < 0)
        return -1;
    for (unsigned attempt = 0; attempt < LOCK_ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         attempt++)
        usleep(MILLISECOND_US);
    if (fstat(fd, &file) != 0 || file.st_nlink)
        return fd;
    close(fd);
    errno = EEXIST;
    return -1;
}

static void create(struct trace_file *output, const void *first_frame, size_t size)
{
    char *wanted = copy_text(output->path);
    for (unsigned number = 2; number < MAX_NUMBERED_NAMES; number++) {
        output->fd = whole_file_create(output->path, first_frame, size);
        output->has_first_frame = output->fd >= 0;
        if (!output->has_first_frame)
            output->fd = create_locked(output->path);
        if (output->fd >= 0 || errno != EEXIST)
            break;
        char suffix[16];
        snprintf(suffix, sizeof suffix, "-%u", number);
        free(output->path);
        output->path = with_suffix(wanted, suffix);
    }
    if (output->fd < 0)
        output->error = format_text("cannot create %s: %s", wanted, strerror(errno));
    else if (output->warning)
        free(share_with_group(output->fd));
    else
        output->warning = share_with_group(output->fd);
    free(wanted);
}

static bool is_folder(const char *path)
{
    struct stat file;
    return ends_with(path, "/") || (stat(path, &file) == 0 && S_ISDIR(file.st_mode));
}

/* Those that lead to the file. A failure shows when that is created. */
static void make_folders(const char *path)
{
    char *folder = copy_span(path, (size_t)(base_name(path) - path));
    bool is_missing = *folder && access(folder, F_OK) != 0;
    for (char *slash = folder; is_missing && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int made = mkdir(folder, 0777) == 0 ? open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (made >= 0) {
            free(share_with_group(made));
            close(made);
        }
        *slash = '/';
    }
    free(folder);
}

/* By srun's word, or by that of Open MPI, MPICH or torchrun, which may reach other nodes without it. */
static bool spans_nodes(void)
{
    static const char *const sizes[][2] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
                                           {"PMI_SIZE", "MPI_LOCALNRANKS"},
                                           {"WORLD_SIZE", "LOCAL_WORLD_SIZE"}};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        if (environment_number(sizes[i][0], 0) > environment_number(sizes[i][1], UINT64_MAX))
            return true;
    return environment_number("SLURM_STEP_NUM_NODES", 1) > 1;
}

struct trace_file trace_file_open(const void *first_frame, size_t size)
{
    struct utsname host = {0};
    uname(&host);
    host.nodename[strcspn(host.nodename, ".")] = '\0';
    char unique[32];
    time_t now = time(NULL);
    strftime(unique, sizeof unique, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    struct name_facts facts = {.job = job_identity(), .user = user_name(), .unique = unique};
    facts.host = *facts.job.node ? facts.job.node : host.nodename;
    char user_id[24];
    snprintf(user_id, sizeof user_id, "%u", geteuid());
    facts.user = *facts.user ? facts.user : user_id;
    facts.has_many_nodes = spans_nodes();
    facts.node_index = getenv("SLURM_NODEID");
    const char *ranks = getenv("SLURM_GTIDS");
    char first_rank[24];
    snprintf(first_rank, sizeof first_rank, "%lu", ranks ? strtoul(ranks, NULL, 10) : 0);
    facts.first_rank = ranks ? first_rank : NULL;

    const char *pattern = getenv(ENV_OUTPUT);
    if (!pattern || !*pattern)
        pattern = environment_flag(ENV_AUTO) && *facts.job.submit_folder ? facts.job.submit_folder : ".";
    char used[128] = {0}, *folder = expand(pattern, &facts, used);
    struct trace_file output = {.fd = -1};
    if (is_folder(folder)) {
        char *name = name_for(NULL, &facts);
        output.path = strcmp(folder, ".") == 0 ? copy_text(name)
                                               : format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        free(name);
    } else {
        output.path = name_for(pattern, &facts);
        output.fd = make_way(&output, &facts.job);
    }
    free(folder);
    if (output.fd < 0 && !output.error) {
        make_folders(output.path);
        create(&output, first_frame, size);
    }

    char *whole_path = output.fd < 0 ? NULL : realpath(output.path, NULL);
    if (whole_path) {
        free(output.path);
        output.path = whole_path;
    }
    return output;
}

void trace_file_withdraw(struct trace_file *output)
{
    struct stat file, named;
    if (fstat(output->fd, &file) == 0 && S_ISREG(file.st_mode) && lstat(output->path, &named) == 0 &&
        named.st_dev == file.st_dev && named.st_ino == file.st_ino)
        output->is_withdrawn = unlink(output->path) == 0;
}

static bool copy_rest(int from, int to, off_t offset, void *buffer, size_t size)
{
    for (ssize_t length; (length = pread(from, buffer, size, offset)) != 0; offset += length)
        if (length < 0 || (length = write(to, buffer, (size_t)length)) <= 0)
            return false;
    return true;
}

/* The old path is not freed, as the other thread may be reading it. */
bool trace_file_restore(struct trace_file *output, void *buffer, size_t size)
{
    if (!output->is_withdrawn)
        return true;
    ssize_t length = pread(output->fd, buffer, size, 0);
    size_t first_size = length > 0 ? (size_t)length : 0;
    struct trace_file copy = {.path = copy_text(output->path)};
    create(&copy, buffer, first_size);
    if (!copy.error && !copy_rest(output->fd, copy.fd, copy.has_first_frame ? (off_t)first_size : 0, buffer, size))
        copy.error = format_text("cannot write %s: %s", copy.path, strerror(errno));
    close(output->fd);
    output->fd = copy.fd;
    output->error = copy.error;
    output->is_withdrawn = false;
    if (strcmp(copy.path, output->path) != 0)
        output->path = copy.path;
    else
        free(copy.path);
    free(copy.warning);
    return !output->error;
}
