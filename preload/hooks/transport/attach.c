#include "hooks/transport/attach.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/socket.h>

#include "hooks/base/live_set.h"
#include "hooks/elf/next.h"
#include "hooks/elf/objects.h"
#include "hooks/transport/channel.h"
#include "hooks/transport/checkpoint.h"
#include "hooks/transport/environment.h"
#include "memtrace/scheduler.h"
#include "memtrace/session.h"

#define START_WAIT_NS (10 * SECOND_NS) /* a recorder that is read from a busy file system may take seconds */
#define START_CHECK_MS 20              /* how soon a stopped recorder is noticed */

enum attach_state { UNTRIED, ATTACHING, SETTLED };

uint64_t sample_bytes, widest_sample_bytes;

static atomic_int state;
static char recorder_name[SESSION_NAME_SIZE];
static bool is_unattended;
static MOSTLY_ASIDE struct hello hello; /* static, as the first hook may run on a small stack */
static size_t hello_size;
static char *const *known_arguments;

void attach_note_arguments(char *const arguments[])
{
    known_arguments = arguments;
}

/* Long arguments give way, or a class path would hide the options that follow it. */
static char *copy_arguments(char *out, const char *end)
{
    enum { SHORTENED_BYTES = 256 }; /* enough to recognise one by */
    size_t total = 0;
    for (char *const *argument = known_arguments; *argument; argument++)
        total += strlen(*argument) + 1;
    bool fits = total <= (size_t)(end - out);
    for (char *const *argument = known_arguments; *argument && out < end; argument++) {
        size_t size = strlen(*argument) + 1, room = (size_t)(end - out);
        if (!fits && size > SHORTENED_BYTES && room >= SHORTENED_BYTES)
            out = mempcpy(mempcpy(out, *argument, SHORTENED_BYTES - sizeof "..."), "...", sizeof "...");
        else
            out = mempcpy(out, *argument, min_u64(size, room));
    }
    return out;
}

/* Writes as much as fits of the arguments, each with its NUL, and returns the end. */
static char *write_arguments(char *out, const char *end)
{
    if (known_arguments)
        return copy_arguments(out, end);
    /* A hook has run before the constructor. */
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        long length = syscall(SYS_read, fd, out, end - out);
        out += length > 0 ? length : 0;
        syscall(SYS_close, fd);
    }
    return out;
}

static void describe_command(void)
{
    if (syscall(SYS_getcwd, hello.text, sizeof hello.text / 2) <= 0)
        hello.text[0] = '\0';
    char *end = write_arguments(hello.text + strlen(hello.text) + 1, hello.text + sizeof hello.text);
    hello_size = (size_t)(end - (char *)&hello);
}

static uint32_t rank_plus_one(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        uint32_t rank = (uint32_t)(environment_number(names[i], UINT64_MAX) + 1);
        if (rank)
            return rank;
    }
    return 0;
}

/* `fd` may be -1. */
static bool send_with_descriptor(int socket, struct iovec content, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) > 0;
}

/* The recorder hangs up once it has the ring, and so does the kernel if the recorder dies first. */
static void wait_for_hang_up(struct session session)
{
    uint64_t deadline_ns = now_ns() + START_WAIT_NS;
    while (poll(&(struct pollfd){.fd = session.socket, .events = POLLIN}, 1, START_CHECK_MS) <= 0 &&
           now_ns() < deadline_ns && !pid_is_stopped(session.recorder)) {
    }
}

static void hand_over_ring(struct session session, bool awaits_recorder)
{
    if (session.socket < 0)
        return;
    hello.pid = getpid();
    hello.parent_pid = getppid();
    hello.time_ns = now_ns();
    int ring_fd = channel_create(hello.pid, sample_bytes, is_unattended);
    checkpoint_start();
    /* Without a ring, the message alone tells the recorder that the process exists. */
    if (send_with_descriptor(session.socket, (struct iovec){&hello, hello_size}, ring_fd) && ring_fd >= 0)
        channel_open(session.recorder);
    if (ring_fd >= 0)
        close(ring_fd);
    if (awaits_recorder && channel_is_open()) {
        wait_for_hang_up(session);
        checkpoint_wait();
    }
    close(session.socket);
}

static struct session connect_to_recorder(bool *started)
{
    const char *inherited = session_inherited_name();
    if (inherited) {
        memcpy(recorder_name, inherited, sizeof recorder_name);
        return session_connect(recorder_name);
    }
    if (environment_flag(ENV_AUTO) && !job_identity().is_batch_job) /* memtrace/auto was loaded on a login node */
        return (struct session){.socket = -1};
    is_unattended = true;
    session_choose_name(recorder_name);
    return session_connect_or_start(recorder_name, environment_prefix(), started);
}

static void attach(void)
{
    /* A set-user-id program takes no instructions from its environment. */
    if (environment_flag(ENV_DISABLE) || getauxval(AT_SECURE))
        return;
    sample_bytes = environment_sample_bytes();
    widest_sample_bytes = environment_widest_sample_bytes();
    bool started = false;
    struct session session = connect_to_recorder(&started);
    if (session.socket < 0)
        return;
    environment_remember(recorder_name);
    if (sample_bytes == 0)
        live_filter_pin_all();

    hello.type = MESSAGE_HELLO;
    hello.ring_version = RING_VERSION;
    hello.sample_bytes = sample_bytes;
    hello.rank = rank_plus_one();
    hello.flags =
        (is_unattended ? HELLO_UNATTENDED : 0) | (objects_is_defined_before_us("malloc") ? HELLO_MALLOC_BYPASSED : 0);
    describe_command();
    /* The recorder must be up before the job's first kill, and before the step's end, which kills it. A task may have
     * found the socket of a recorder that another has only just started. */
    bool is_task = is_unattended && environment_number("SLURM_TASK_PID", 0) == (uint64_t)getpid();
    hand_over_ring(session, started || is_task);
}

bool attach_is_recording(void)
{
    int expected = UNTRIED;
    /* The dynamic linker allocates before the C library has set `environ`. */
    if (UNLIKELY(atomic_load_explicit(&state, memory_order_relaxed) == UNTRIED) && environ &&
        atomic_compare_exchange_strong(&state, &expected, ATTACHING)) {
        next_resolve();
        int saved_errno = errno, cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        attach();
        pthread_setcancelstate(cancel_state, &cancel_state);
        errno = saved_errno;
        state = SETTLED;
    }
    return channel_is_open();
}

const char *attach_recorder_name(void)
{
    return recorder_name;
}

bool attach_has_given_up(void)
{
    return state == SETTLED && !channel_is_open();
}

void attach_child(uint64_t fork_token)
{
    is_unattended = false;
    hello.fork_token = fork_token;
    hello.flags &= ~(uint32_t)HELLO_UNATTENDED;
    int cancel_state; /* connect and close are cancellation points, and fork is not one */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    hand_over_ring(session_connect(recorder_name), false);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void attach_offer_memory(void *message, size_t size)
{
    if (!channel_is_open())
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int memory_fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC);
    int socket = memory_fd < 0 ? -1 : session_connect(recorder_name).socket;
    if (socket >= 0) {
        send_with_descriptor(socket, (struct iovec){message, size}, memory_fd);
        close(socket);
    }
    if (memory_fd >= 0)
        close(memory_fd);
    pthread_setcancelstate(cancel_state, &cancel_state);
}
