#include "launcher/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/notice.h"
#include "memtrace/text.h"

enum {
    READY_WAIT_MS = 3000,    /* for a recorder on a slow file system; then the job starts all the same */
    TRACE_WAIT_MS = 5000,    /* for the last write, which a hung file system never ends */
    VERDICT_WAIT_MS = 20000, /* for a long trace; with the others, within Slurm's 30 s from SIGTERM to SIGKILL */
    SYMBOLS_WAIT_MS = 3000,  /* a convenience, which must not hold the allocation for long */
    STDERR_WAIT_MS = 1000,   /* a pipe that is full for longer has no reader */
    REPORT_POLL_MS = 10,     /* in case another child's SIGCHLD has merged with the report's */
    JOIN_ATTEMPTS = 3,       /* to meet a leaving recorder once is rare */
};

static int fd = -1;
static char *prefix;
static bool is_quiet, is_attached;
static pid_t report; /* one that is printing a notice */
static struct message received;

/* A full pipe that nobody reads must not hold up the job's signals or its end. */
static bool may_print(void)
{
    return !is_quiet && poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, STDERR_WAIT_MS) > 0;
}

static void warn(const char *problem, const char *cause, const char *consequence)
{
    if (may_print())
        complain("memtrace", "warning: %s%s%s; %s", problem, *cause ? ": " : "", cause, consequence);
}

int connection_descriptor(void)
{
    return fd;
}

void connection_send(enum message_type type, pid_t pid, int status, const char *text)
{
    struct message message = {.type = type, .pid = pid, .status = status};
    append_text(message.text, sizeof message.text, text);
    if (fd >= 0)
        send(fd, &message, sizeof message, MSG_NOSIGNAL);
}

static void disconnect(void)
{
    if (fd >= 0)
        close(fd);
    fd = -1;
}

static void finish_report(int patience_ms)
{
    uint64_t deadline_ns = now_ns() + (uint64_t)patience_ms * MILLISECOND_NS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    while (report > 0 && waitpid(report, NULL, WNOHANG) == 0) {
        if (now_ns() > deadline_ns) {
            kill(report, SIGKILL);
            break;
        }
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = REPORT_POLL_MS * MILLISECOND_NS});
    }
    report = 0;
}

static bool receive(void)
{
    if (recv(fd, &received, sizeof received, 0) != sizeof received) {
        disconnect();
        return false;
    }
    received.text[sizeof received.text - 1] = received.finished_trace[sizeof received.finished_trace - 1] = '\0';
    bool gives_way = is_attached && received.type == MESSAGE_DONE; /* to the whole report */
    if (received.notice != NOTICE_NONE && !gives_way && may_print()) {
        finish_report(received.type == MESSAGE_DONE ? VERDICT_WAIT_MS : 0);
        report = notice_deliver(prefix, received.notice, received.text, STDERR_FILENO);
    }
    return true;
}

void connection_receive(void)
{
    if (!receive())
        warn("the recorder has gone", "", "the trace ends here, and the job runs on untraced");
}

static bool await(enum message_type type, int patience_ms)
{
    uint64_t deadline_ns = now_ns() + (uint64_t)patience_ms * MILLISECOND_NS;
    while (fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
                           (int)(excess(deadline_ns, now_ns()) / MILLISECOND_NS)) > 0)
        if (receive() && received.type == type)
            return true;
    return false;
}

/* A task that srun starts elsewhere may have another working folder. */
static void export_output(const char *output)
{
    char *folder = output[0] == '/' ? NULL : getcwd(NULL, 0),
         *escaped = allocate_zeroed(folder ? strlen(folder) + 1 : 1, 2);
    for (size_t from = 0, to = 0; folder && folder[from]; from++) {
        escaped[to++] = folder[from];
        if (folder[from] == '%')
            escaped[to++] = '%';
    }
    char *path = format_text("%s%s%s", escaped, folder ? "/" : "", output);
    setenv(ENV_OUTPUT, path, 1);
    free(path);
    free(escaped);
    free(folder);
}

static void prepend(const char *variable, const char *entry)
{
    const char *old = getenv(variable);
    if (old && starts_with(old, entry) && strchr(": ", old[strlen(entry)]))
        return;
    char *value = format_text("%s%s%s", entry, old && *old ? ":" : "", old ? old : "");
    setenv(variable, value, 1);
    free(value);
}

/* Another installation's library, from a module or an outer memtrace, would record every call a second time. */
static void drop_other_copies(const char *name)
{
    const char *old = getenv("LD_PRELOAD");
    if (!old || !strstr(old, name))
        return;
    char *list = copy_text(old), *rest = list, *kept = allocate_zeroed(strlen(old) + 1, 1), *out = kept;
    for (const char *entry; (entry = strsep(&rest, ": "));)
        if (*entry && strcmp(base_name(entry), name) != 0)
            out = stpcpy(stpcpy(out, *kept ? ":" : ""), entry);
    setenv("LD_PRELOAD", kept, 1);
    free(kept);
    free(list);
}

/* LD_PRELOAD splits at blanks, and the search path does not. */
static void export_library(char *library)
{
    drop_other_copies(base_name(library));
    if (!strchr(library, ' ')) {
        prepend("LD_PRELOAD", library);
        return;
    }
    prepend("LD_PRELOAD", base_name(library));
    *strrchr(library, '/') = '\0';
    prepend("LD_LIBRARY_PATH", library);
}

/* A recorder that is just leaving may take the connection with it, and then the next attempt starts a new one. */
static bool join(const char *name, const char *signal_request)
{
    for (unsigned attempt = 0; attempt < JOIN_ATTEMPTS; attempt++) {
        bool started = false;
        int socket = session_connect_or_start(name, prefix, &started).socket;
        if (socket < 0)
            return false;
        /* The job may have its stderr closed. */
        fd = socket > STDERR_FILENO ? socket : fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd != socket)
            close(socket);
        connection_send(MESSAGE_JOIN, 0, 0, signal_request);
        if (await(MESSAGE_READY, READY_WAIT_MS) || fd >= 0)
            return true;
        errno = ECONNRESET;
        if (started)
            break;
    }
    return false;
}

static const char *why_not_joined(int error)
{
    if (error == EPERM)
        return "another user's process has taken its name, or sockets are forbidden";
    if (error == ECONNRESET || error == ECONNREFUSED)
        return "it ended at once (a tight ulimit -v?)";
    if (error == EMFILE)
        return "ulimit -n is too low";
    return error == EAGAIN ? "no process can be started (a tight ulimit -u?)" : strerror(error);
}

static void export_options(const struct options *options)
{
    if (options->output)
        export_output(options->output);
    if (options->limit)
        setenv(ENV_LIMIT, options->limit, 1);
    if (options->sample)
        setenv(ENV_SAMPLE, options->sample, 1);
    if (options->signal)
        setenv(ENV_SIGNAL, options->signal, 1);
    if (options->is_quiet)
        setenv(ENV_QUIET, "1", 1);
}

bool connection_open(const struct options *options)
{
    is_quiet = options->is_quiet;
    if (environment_flag(ENV_DISABLE))
        return false;
    prefix = installation_prefix(1);
    char *library = format_text("%s%s", prefix ? prefix : "", LIBRARY_PATH), name[SESSION_NAME_SIZE];
    bool is_usable = prefix && !strchr(library, ':') && access(library, R_OK) == 0;
    if (!is_usable) {
        warn(library, strchr(library, ':') ? "a path with a colon cannot be preloaded" : strerror(errno),
             "the job runs untraced");
        free(library);
        return false;
    }
    export_options(options);
    session_choose_name(name);
    if (join(name, options->signal ? options->signal : "")) {
        setenv(ENV_RECORDER, name, 1);
        export_library(library);
    } else {
        warn("cannot start the recorder", why_not_joined(errno), "the job runs untraced");
    }
    free(library);
    return fd >= 0;
}

static void store_symbols(const char *trace)
{
    struct stat file;
    int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (silence >= 0 && lstat(trace, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid())
        report = notice_start_report(prefix, "--store-symbols=quick", trace, silence);
    finish_report(SYMBOLS_WAIT_MS);
    close(silence);
}

void connection_close(pid_t pid, int status, bool is_silent)
{
    is_quiet |= is_silent;
    bool was_open = fd >= 0;
    connection_send(MESSAGE_ENDED, pid, status, "");
    bool is_written = await(MESSAGE_DONE, TRACE_WAIT_MS);
    if (was_open && !is_written)
        warn(fd >= 0 ? "the trace is not written yet" : "the recorder has gone", "",
             "the end of the job may be missing from the trace");
    disconnect();
    finish_report(VERDICT_WAIT_MS);
    if (is_written && received.finished_trace[0])
        store_symbols(received.finished_trace);
}

bool connection_attach(const struct options *options, pid_t pid)
{
    is_quiet = options->is_quiet;
    is_attached = true;
    prefix = installation_prefix(1);
    char number[16], name[SESSION_NAME_SIZE];
    snprintf(number, sizeof number, "%d", pid);
    snprintf(name, sizeof name, "attach-%" PRIx64, hash_pair((uint64_t)getpid(), now_ns()));
    setenv(ENV_ATTACHED, number, 1);
    export_options(options);
    if (!prefix || !join(name, options->signal ? options->signal : "")) {
        complain("memtrace", "cannot start the recorder: %s", why_not_joined(errno));
        return false;
    }
    connection_send(MESSAGE_STARTED, pid, 0, "");
    return true;
}

bool connection_hear_of_target(void)
{
    return receive() && received.type != MESSAGE_DONE;
}

bool connection_detach(pid_t pid)
{
    bool is_done = received.type == MESSAGE_DONE;
    if (!is_done)
        connection_send(MESSAGE_DETACH, pid, 0, "");
    is_done = is_done || await(MESSAGE_DONE, TRACE_WAIT_MS);
    disconnect();
    finish_report(VERDICT_WAIT_MS);
    if (!is_done || !received.finished_trace[0]) {
        complain("memtrace", "the trace could not be %s",
                 is_done ? "written" : "finished: the recorder has gone, or is stuck");
        return false;
    }
    store_symbols(received.finished_trace);
    if (may_print())
        report = notice_start_report(prefix, NULL, received.finished_trace, STDERR_FILENO);
    finish_report(VERDICT_WAIT_MS);
    return true;
}
