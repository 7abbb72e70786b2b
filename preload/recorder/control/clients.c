#include "recorder/control/clients.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recorder/ingest/events.h"
#include "recorder/ingest/lifecycle.h"

enum { MOST_AT_ONCE = 1024 }; /* connections accepted, so that a storm of forks cannot stop the polling */

int clients_start(struct clients *clients, struct trace *trace, struct processes *processes, struct monitor *monitor)
{
    clients->monitor = monitor;
    clients->processes = processes;
    clients->trace = trace;
    clients->user = geteuid();
    clients->ready_fd = epoll_create1(EPOLL_CLOEXEC);
    clients->spare_fd = dup(STDIN_FILENO);
    bool is_ready = clients->spare_fd >= 0 && epoll_ctl(clients->ready_fd, EPOLL_CTL_ADD, RECORDER_LISTEN_FD,
                                                        &(struct epoll_event){.events = EPOLLIN}) == 0;
    return is_ready ? clients->ready_fd : -1;
}

static void send_message(struct clients *clients, const struct client *client, enum message_type type,
                         enum notice_kind kind, const char *text, const char *trace)
{
    struct message *message = &clients->sent;
    *message = (struct message){.type = type, .notice = kind};
    append_text(message->text, sizeof message->text, text);
    append_text(message->finished_trace, sizeof message->finished_trace, trace);
    send(client->fd, message, sizeof *message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool clients_notify(struct clients *clients, enum notice_kind kind, const char *text)
{
    FOR_EACH (client, &clients->list) {
        if (client->is_launcher) {
            send_message(clients, client, MESSAGE_NOTICE, kind, text, "");
            return true;
        }
    }
    return false;
}

/* The launcher's word can come before the recorder has seen the command's last step end. */
static void note_finished_steps(struct processes *processes, pid_t command)
{
    PROCESS_FOR_EACH (child, processes) {
        if (child->parent_pid != command)
            continue;
        events_drain(processes, child, false);
        if (child->end.has_exited && child->end.exit_code == 0)
            process_close_outputs(processes, child);
    }
}

static void end_command(struct clients *clients, struct client *client, const struct message *message)
{
    struct process *process = process_find(clients->processes, message->pid);
    if (process)
        process->end.is_gone = true;
    monitor_check_kills(clients->monitor);
    note_finished_steps(clients->processes, message->pid);
    process_report_status(clients->processes, message->pid, message->status, 0);
    if (message->status != 0)
        step_output_note_failure(&clients->step_output, clients->trace,
                                 process_id_of(clients->processes, message->pid));
    client->has_ended = true;
    client->has_failed = message->status != 0;
}

static void serve_launcher(struct clients *clients, struct client *client, struct message *message)
{
    message->text[sizeof message->text - 1] = '\0';
    struct process_stat sender = {.name = ""};
    client->is_launcher = true;
    if (message->type == MESSAGE_JOIN) {
        clients->joined_launchers++;
        append_text(client->signal_request, sizeof client->signal_request, message->text);
        outputs_free(&client->outputs);
        client->outputs = outputs_find(client->pid);
        if (!client->outputs.streams[0].path)
            step_output_find(&clients->step_output);
        monitor_add_launcher(clients->monitor, client->pid);
        send_message(clients, client, MESSAGE_READY, NOTICE_NONE, "", "");
    } else if (message->pid <= 0 && message->type != MESSAGE_SIGNAL) {
        return;
    } else if (message->type == MESSAGE_DETACH) {
        client->wants_to_leave = true;
    } else if (message->type == MESSAGE_STARTED && clients->processes->watched_pid) {
        client->command = message->pid;
        process_add_untraced(clients->processes, message->pid, PROCESS_COMMAND, NULL);
    } else if (message->type == MESSAGE_STARTED) {
        client->command = message->pid;
        process_add_command(clients->processes, message->pid, message->text, client->pid, &client->outputs);
    } else if (message->type == MESSAGE_SIGNAL) {
        read_process_stat(message->pid, &sender);
        trace_write(clients->trace, RECORD_SIGNAL,
                    &(struct signal_record){trace_now_us(clients->trace), (uint64_t)message->status,
                                            (uint64_t)message->pid, sender.name});
        trace_flush(clients->trace);
    } else if (message->type == MESSAGE_ENDED) {
        end_command(clients, client, message);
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

static void serve_hello(struct clients *clients, const struct client *client, union packet *packet, size_t size,
                        int ring_fd)
{
    if (size <= offsetof(struct hello, text) || size > sizeof packet->hello)
        return;
    ((char *)packet)[size] = '\0';
    struct process *process = process_add_traced(clients->processes, client->pid, &packet->hello, size, ring_fd);
    clients->any_unattended |= (packet->hello.flags & HELLO_UNATTENDED) != 0;
    if (process->reader.ring)
        monitor_set_thresholds(clients->monitor, process);
    if (process->flags & PROCESS_FORKED)
        monitor_note_fork(clients->monitor, process);
}

/* Returns false once the connection has done its work. A launcher's last message waits until `with_ends`. */
static bool serve(struct clients *clients, struct client *client, bool with_ends)
{
    union packet *packet = &clients->received;
    for (;;) {
        if (client->is_launcher && !(with_ends && client->is_end_due)) {
            ssize_t size = recv(client->fd, &packet->type, sizeof packet->type, MSG_PEEK | MSG_DONTWAIT);
            client->is_end_seen = size > 0 && packet->type == MESSAGE_ENDED;
            if (client->is_end_seen || (size < 0 && errno == EAGAIN))
                return true;
        }
        int fd;
        ssize_t size = receive(client->fd, packet, &fd);
        /* The kernel looks for a message and then for a hang-up, and reports the end if both came in between. */
        if (size == 0)
            size = receive(client->fd, packet, &fd);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        bool is_last = packet->type == MESSAGE_HELLO || packet->type == MESSAGE_PYTHON;
        if (packet->type == MESSAGE_HELLO)
            serve_hello(clients, client, packet, (size_t)size, fd);
        else if (packet->type == MESSAGE_PYTHON && size == sizeof packet->python)
            looks_add_python(&clients->monitor->looks, client->pid, &packet->python, fd);
        else if (size == sizeof packet->message)
            serve_launcher(clients, client, &packet->message);
        if (fd >= 0)
            close(fd);
        if (is_last)
            return false;
    }
}

static void disconnect(const struct clients *clients, struct client *client)
{
    if (client->is_watched)
        epoll_ctl(clients->ready_fd, EPOLL_CTL_DEL, client->fd, NULL);
    close(client->fd);
    client->fd = -1;
    outputs_free(&client->outputs);
}

/* In the order of their arrival, so that a parent comes before its child, and an image before the next. */
static void serve_connected(struct clients *clients, bool with_ends)
{
    struct epoll_event ready;
    if (epoll_wait(clients->ready_fd, &ready, 1, 0) <= 0)
        return;
    size_t kept = 0;
    FOR_EACH (client, &clients->list) {
        if (client->fd >= 0 && !serve(clients, client, with_ends))
            disconnect(clients, client);
        if (client->fd >= 0)
            clients->list.items[kept++] = *client;
    }
    clients->list.count = kept;
}

/* A connection that is left waiting would wake the recorder for ever. Its process runs on untraced. */
static void turn_one_away(struct clients *clients)
{
    close(clients->spare_fd);
    close(accept(RECORDER_LISTEN_FD, NULL, NULL));
    clients->spare_fd = dup(STDIN_FILENO);
}

/* Whether a connection has yet to tell of its process, which may be the parent of a later one's. */
static bool is_any_unheard(const struct clients *clients)
{
    FOR_EACH (client, &clients->list)
        if (!client->command)
            return true;
    return false;
}

static bool accept_one(struct clients *clients)
{
    struct client client = {.fd = accept4(RECORDER_LISTEN_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (client.fd < 0 && (errno == EMFILE || errno == ENFILE))
        turn_one_away(clients);
    if (client.fd < 0)
        return false;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    bool is_ours =
        getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == clients->user && peer.pid > 0;
    client.pid = peer.pid;
    if (is_any_unheard(clients))
        serve_connected(clients, false);
    if (is_ours && serve(clients, &client, false)) {
        client.is_watched =
            epoll_ctl(clients->ready_fd, EPOLL_CTL_ADD, client.fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
        vector_push(&clients->list, client);
    } else {
        disconnect(clients, &client);
    }
    return true;
}

/* A command's processes have all spoken before it ends, so its end is taken in the round after the one that saw it. */
void clients_serve(struct clients *clients)
{
    bool has_ends = false;
    FOR_EACH (client, &clients->list) {
        client->is_end_due = client->is_end_seen;
        client->is_end_seen = false;
        has_ends |= client->is_end_due;
    }
    for (unsigned count = 0; count < MOST_AT_ONCE && accept_one(clients); count++) {
    }
    serve_connected(clients, false);
    if (has_ends)
        serve_connected(clients, true);
}

size_t clients_count_launchers(const struct clients *clients)
{
    size_t count = 0;
    FOR_EACH (client, &clients->list)
        count += client->is_launcher && client->fd >= 0;
    return count;
}

bool clients_is_finished(struct clients *clients, struct client *client)
{
    if (step_output_is_awaited(&clients->step_output, clients->trace) || !client->has_ended || client->fd < 0)
        return false;
    if (!client->end_position) {
        monitor_write_reading(clients->monitor);
        if (clients_count_launchers(clients) == 1)
            sites_write_totals(clients->processes->sites);
        client->end_position = trace_flush(clients->trace);
    }
    return trace_has_reached(clients->trace, client->end_position);
}

void clients_release(struct clients *clients, struct client *client, enum notice_kind kind, const char *text)
{
    bool is_last = clients_count_launchers(clients) == 1;
    send_message(clients, client, MESSAGE_DONE, kind, text,
                 is_last && !trace_failure(clients->trace) ? trace_path(clients->trace) : "");
    disconnect(clients, client);
    client->is_launcher = false;
}

const char *clients_signal_request(const struct clients *clients, pid_t command)
{
    FOR_EACH (client, &clients->list)
        if (client->is_launcher && client->command == command)
            return client->signal_request;
    return NULL;
}

bool clients_any_connected(const struct clients *clients)
{
    FOR_EACH (client, &clients->list)
        if (client->fd >= 0)
            return true;
    return false;
}

bool clients_stop(void)
{
    if (poll(&(struct pollfd){.fd = RECORDER_LISTEN_FD, .events = POLLIN}, 1, 0) > 0)
        return false;
    close(RECORDER_LISTEN_FD);
    return true;
}
