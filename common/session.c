#include "memtrace/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/ring.h"
#include "memtrace/scheduler.h"
#include "memtrace/units.h"

enum { HEX_DIGITS = 16, START_ATTEMPTS = 50, BACKLOG = 4096, FEWEST_DESCRIPTORS = 32 };

bool environment_flag(const char *name)
{
    const char *value = getenv(name);
    return value && *value && strcmp(value, "0") != 0;
}

static uint64_t sample_bytes_or(uint64_t default_bytes)
{
    const char *text = getenv(ENV_SAMPLE);
    uint64_t bytes;
    return text && parse_size(text, 1, &bytes) ? min_u64(bytes, GIB) : default_bytes;
}

uint64_t environment_sample_bytes(void)
{
    return sample_bytes_or(DEFAULT_SAMPLE_BYTES);
}

uint64_t environment_widest_sample_bytes(void)
{
    return sample_bytes_or(WIDEST_SAMPLE_BYTES);
}

static void put_hex(char *out, uint64_t value)
{
    for (int i = HEX_DIGITS - 1; i >= 0; i--, value >>= 4)
        out[i] = "0123456789abcdef"[value & 15];
}

/* Tells job steps and nodes apart. The host counts too: mpirun and ssh carry one node's variables to another. */
static uint64_t scope_of(const struct job_identity *job)
{
    struct utsname host = {0};
    uname(&host);
    const char *parts[] = {job->job_id, job->array_task, job->step, job->restart, job->node, host.nodename};
    uint64_t hash = RING_VERSION;
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        hash = hash_text(hash, parts[i]);
    return hash;
}

const char *session_inherited_name(void)
{
    const char *name = getenv(ENV_RECORDER);
    if (!name || strlen(name) != SESSION_NAME_SIZE - 1)
        return NULL;
    struct job_identity job = job_identity();
    if (!job.is_batch_job)
        return name;
    char scope[HEX_DIGITS];
    put_hex(scope, scope_of(&job));
    return memcmp(scope, name, HEX_DIGITS) == 0 ? name : NULL;
}

void session_choose_name(char name[SESSION_NAME_SIZE])
{
    struct job_identity job = job_identity();
    put_hex(name, scope_of(&job));
    uint64_t settings = hash_text(hash_text(geteuid(), getenv(ENV_OUTPUT)), getenv(ENV_LIMIT)); /* a recorder's own */
    put_hex(name + HEX_DIGITS, job.is_batch_job ? settings : hash_pair((uint64_t)getpid(), now_ns()));
    name[SESSION_NAME_SIZE - 1] = '\0';
}

static socklen_t address_of(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end = stpcpy(stpcpy(address->sun_path + 1, "memtrace-"), name);
    return (socklen_t)(end - (char *)address);
}

static int close_and_fail(int fd, int error)
{
    close(fd);
    errno = error;
    return -1;
}

static int connect_to(const char *name, struct ucred *peer)
{
    /* Non-blocking, so that a stopped recorder with a full backlog cannot hold up the job. */
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_un address;
    socklen_t length = address_of(name, &address);
    if (connect(fd, (struct sockaddr *)&address, length) != 0)
        return close_and_fail(fd, errno);
    length = sizeof *peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &length) != 0 || peer->uid != geteuid())
        return close_and_fail(fd, EPERM);
    return fd;
}

struct session session_connect(const char *name)
{
    struct ucred peer = {0};
    int fd = connect_to(name, &peer);
    return (struct session){fd, peer.pid};
}

bool pid_is_stopped(pid_t pid)
{
    char digits[16] = "", *first = digits + sizeof digits - 1, path[32], line[64] = "";
    for (; pid > 0; pid /= 10)
        *--first = (char)('0' + pid % 10);
    stpcpy(stpcpy(stpcpy(path, "/proc/"), first), "/stat");
    long fd = *first ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    syscall(SYS_read, fd, line, sizeof line - 1);
    syscall(SYS_close, fd);
    const char *name_end = strrchr(line, ')');
    return name_end && (starts_with(name_end, ") T") || starts_with(name_end, ") t"));
}

static int listen_on(const char *name)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_un address;
    socklen_t length = address_of(name, &address);
    if (bind(fd, (struct sockaddr *)&address, length) != 0 || listen(fd, BACKLOG) != 0)
        return close_and_fail(fd, errno);
    return fd;
}

/* A fork that runs no atfork handlers, and whose end sends no SIGCHLD to the job. */
static pid_t silent_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}

/* Raw system calls throughout: the wrappers may be hooks, and this process is half a copy of the job. */
static _Noreturn void become_recorder(const char *path, int listener)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char *environment[count + 1];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environ[i], "LD_PRELOAD=") && !starts_with(environ[i], "LD_AUDIT="))
            environment[kept++] = environ[i];
    environment[kept] = NULL;

    setsid();
    listen(listener, BACKLOG); /* again, so that connections name this process as their peer */
    if (listener == RECORDER_LISTEN_FD ? fcntl(listener, F_SETFD, 0) == 0 : dup2(listener, RECORDER_LISTEN_FD) >= 0) {
        for (int fd = 0; fd < RECORDER_LISTEN_FD; fd++)
            close(fd); /* the recorder closes the job's other descriptors */
        const char *arguments[] = {path, NULL};
        syscall(SYS_execve, path, arguments, environment);
    }
    for (;;)
        syscall(SYS_exit_group, 127);
}

/* Forks twice, so that the job has no child that it does not know of. */
static bool start_recorder(const char *path, int listener)
{
    sigset_t all, previous;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &previous);
    int adopts_orphans = 0; /* then the recorder would come back to it as a child */
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    if (adopts_orphans)
        prctl(PR_SET_CHILD_SUBREAPER, 0L);
    pid_t middle = silent_fork();
    if (middle == 0) {
        pid_t recorder = silent_fork();
        if (recorder == 0)
            become_recorder(path, listener);
        syscall(SYS_exit_group, recorder < 0);
    }
    int status = 1;
    if (middle > 0)
        syscall(SYS_wait4, middle, &status, __WCLONE, NULL);
    if (adopts_orphans)
        prctl(PR_SET_CHILD_SUBREAPER, 1L);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    errno = EAGAIN;
    return status == 0;
}

static bool has_descriptors_for_recorder(void)
{
    struct rlimit descriptors;
    errno = EMFILE;
    return getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_max >= FEWEST_DESCRIPTORS;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2 * MILLISECOND_NS}, NULL);
}

static int connect_or_start(const char *name, const char *prefix, bool *started, struct ucred *peer)
{
    for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
        int fd = connect_to(name, peer);
        if (fd < 0 && errno == EAGAIN) { /* more ranks start at once than an old kernel's backlog holds */
            pause_briefly();
            continue;
        }
        if (fd >= 0 || errno != ECONNREFUSED || *started)
            return fd;

        char path[PATH_MAX] = "";
        append_text(path, sizeof path, prefix);
        append_text(path, sizeof path, RECORDER_PATH);
        if (access(path, X_OK) != 0 || !has_descriptors_for_recorder())
            return -1;
        int listener = listen_on(name);
        if (listener >= 0) {
            *started = start_recorder(path, listener);
            if (!*started)
                return close_and_fail(listener, errno);
            close(listener);
        } else if (errno == EADDRINUSE) { /* another rank is between bind and listen */
            pause_briefly();
        } else {
            return -1;
        }
    }
    return -1;
}

struct session session_connect_or_start(const char *name, const char *prefix, bool *started)
{
    struct ucred peer = {0};
    int fd = connect_or_start(name, prefix, started, &peer);
    return (struct session){fd, peer.pid};
}
