#include "recorder/control/clients.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recorder/control/announcer.h"
#include "recorder/control/monitor.h"
#include "recorder/ingest/processes.h"
#include "recorder/ingest/sites.h"
#include "recorder/linux/cgroup.h"
#include "recorder/measure/untraced.h"
#include "recorder/output/trace.h"

struct client {
    int fd;
    pid_t pid;
    bool is_launcher, has_ended, has_failed, is_watched;
    uint64_t end_position; /* of the trace, which must be written before it is released */
};

union packet {
    uint32_t type;
    struct hello hello;
    struct message message;
};

static VECTOR(struct client) clients;
static int listener = RECORDER_LISTEN_FD, ready_fd, spare_fd = -1;
static size_t joined_launchers;
static bool any_unattended;

int clients_start(void)
{
    ready_fd = epoll_create1(EPOLL_CLOEXEC);
    spare_fd = dup(STDIN_FILENO);
    bool is_ready =
        spare_fd >= 0 && epoll_ctl(ready_fd, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN}) == 0;
    return is_ready ? ready_fd : -1;
}

static void send_message(const struct client *client, enum message_type type, enum notice_kind kind, const char *text,
                         const char *trace)
{
    static struct message message;
    message = (struct message){.type = type, .notice = kind};
    append_text(message.text, sizeof message.text, text);
    append_text(message.finished_trace, sizeof message.finished_trace, trace);
    send(client->fd, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool clients_notify(enum notice_kind kind, const char *text)
{
    FOR_EACH (client, &clients) {
        if (client->is_launcher) {
            send_message(client, MESSAGE_NOTICE, kind, text, "");
            return true;
        }
    }
    return false;
}

static void end_command(struct client *client, const struct message *message)
{
    struct process *process = process_find(message->pid);
    if (process)
        process->is_gone = true;
    monitor_check_kills();
    process_report_status(message->pid, message->status);
    client->has_ended = true;
    client->has_failed = message->status != 0;
}

static void serve_launcher(struct client *client, struct message *message)
{
    message->text[sizeof message->text - 1] = '\0';
    struct process_stat sender = {.name = ""};
    client->is_launcher = true;
    if (message->type == MESSAGE_JOIN) {
        joined_launchers++;
        untraced_exempt(client->pid);
        cgroup_follow(client->pid);
        monitor_write_reading();
        send_message(client, MESSAGE_READY, NOTICE_NONE, "", "");
    } else if (message->pid <= 0 && message->type != MESSAGE_SIGNAL) {
        return;
    } else if (message->type == MESSAGE_STARTED) {
        process_add_untraced(message->pid, PROCESS_COMMAND, message->text);
    } else if (message->type == MESSAGE_SIGNAL) {
        read_process_stat(message->pid, &sender);
        trace_write(RECORD_SIGNAL, &(struct signal_record){trace_now_us(), (uint64_t)message->status,
                                                           (uint64_t)message->pid, sender.name});
        trace_flush();
    } else if (message->type == MESSAGE_ENDED) {
        end_command(client, message);
    }
}

static ssize_t receive(int socket, union packet *packet, int *fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof *fd)];
    } control = {0};
    struct iovec content = {packet, sizeof *packet};
    struct msghdr message = {
        .msg_iov = &content, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (size > 0 && control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return size;
}

static void serve_hello(const struct client *client, union packet *packet, size_t size, int ring_fd)
{
    if (size <= offsetof(struct hello, text) || size > sizeof packet->hello)
        return;
    ((char *)packet)[size] = '\0';
    struct process *process = process_add_traced(client->pid, &packet->hello, size, ring_fd);
    any_unattended |= (packet->hello.flags & HELLO_UNATTENDED) != 0;
    if (process->reader.ring)
        monitor_set_thresholds(process->reader.ring);
}

/* Returns false once the connection has done its work. A launcher's last message waits until `with_ends`. */
static bool serve(struct client *client, bool with_ends)
{
    static union packet packet;
    for (;;) {
        if (client->is_launcher && !with_ends &&
            recv(client->fd, &packet.type, sizeof packet.type, MSG_PEEK | MSG_DONTWAIT) > 0 &&
            packet.type == MESSAGE_ENDED)
            return true;
        int fd;
        ssize_t size = receive(client->fd, &packet, &fd);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        bool is_hello = packet.type == MESSAGE_HELLO;
        if (is_hello)
            serve_hello(client, &packet, (size_t)size, fd);
        else if (size == sizeof packet.message)
            serve_launcher(client, &packet.message);
        if (fd >= 0)
            close(fd);
        if (is_hello)
            return false;
    }
}

static void disconnect(struct client *client)
{
    if (client->is_watched)
        epoll_ctl(ready_fd, EPOLL_CTL_DEL, client->fd, NULL);
    close(client->fd);
    client->fd = -1;
}

/* In the order of their arrival, so that a parent comes before its child, and an image before the next. */
static void serve_connected(bool with_ends)
{
    struct epoll_event ready;
    if (epoll_wait(ready_fd, &ready, 1, 0) <= 0)
        return;
    size_t kept = 0;
    FOR_EACH (client, &clients) {
        if (client->fd >= 0 && !serve(client, with_ends))
            disconnect(client);
        if (client->fd >= 0)
            clients.items[kept++] = *client;
    }
    clients.count = kept;
}

/* A connection that is left waiting would wake the recorder for ever. Its process runs on untraced. */
static void turn_one_away(void)
{
    close(spare_fd);
    close(accept(listener, NULL, NULL));
    spare_fd = dup(STDIN_FILENO);
}

static bool accept_one(void)
{
    struct client client = {.fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (client.fd < 0 && (errno == EMFILE || errno == ENFILE))
        turn_one_away();
    if (client.fd < 0)
        return false;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    bool is_ours =
        getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() && peer.pid > 0;
    client.pid = peer.pid;
    if (clients.count)
        serve_connected(false);
    if (is_ours && serve(&client, false)) {
        client.is_watched =
            epoll_ctl(ready_fd, EPOLL_CTL_ADD, client.fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
        vector_push(&clients, client);
    } else {
        disconnect(&client);
    }
    return true;
}

void clients_serve(void)
{
    enum { MOST_AT_ONCE = 1024 };
    for (unsigned count = 0; count < MOST_AT_ONCE && accept_one(); count++) {
    }
    serve_connected(true);
}

static size_t count_launchers(void)
{
    size_t count = 0;
    FOR_EACH (client, &clients)
        count += client->is_launcher && client->fd >= 0;
    return count;
}

void clients_release_finished(void)
{
    FOR_EACH (client, &clients) {
        if (!client->has_ended || client->fd < 0)
            continue;
        if (!client->end_position) {
            monitor_write_reading();
            if (count_launchers() == 1)
                sites_write_totals();
            client->end_position = trace_flush();
        }
        if (!trace_has_reached(client->end_position))
            continue;
        announcer_run();
        bool is_last = count_launchers() == 1;
        char *text = NULL;
        enum notice_kind kind = announcer_closing_notice(client->has_failed, is_last, &text);
        send_message(client, MESSAGE_DONE, kind, text ? text : "", is_last && !trace_failure() ? trace_path() : "");
        free(text);
        disconnect(client);
        client->is_launcher = false;
    }
}

bool clients_any_connected(void)
{
    FOR_EACH (client, &clients)
        if (client->fd >= 0)
            return true;
    return false;
}

size_t clients_joined_launchers(void)
{
    return joined_launchers;
}

bool clients_any_unattended(void)
{
    return any_unattended;
}

bool clients_stop(void)
{
    if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) > 0)
        return false;
    close(listener);
    return true;
}
