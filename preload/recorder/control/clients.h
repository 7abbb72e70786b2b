/* The recorder's socket: hellos from processes, and the launchers, which stay connected while their commands run. */
#pragma once

#include "memtrace/session.h"
#include "recorder/control/monitor.h"
#include "recorder/job/step_output.h"

struct client {
    int fd;
    pid_t pid;
    bool is_launcher, has_ended, has_failed, is_watched;
    bool is_end_seen, is_end_due; /* its last message waits; and has, since before this round */
    bool wants_to_leave;          /* under --attach */
    uint64_t end_position;        /* of the trace, which must be written before it is released */
    struct outputs outputs;       /* as they were before its command started */
    pid_t command;
    char signal_request[64];
};

union packet {
    uint32_t type;
    struct hello hello;
    struct python_offer python;
    struct message message;
};

struct clients {
    struct trace *trace;
    struct processes *processes;
    struct monitor *monitor;
    VECTOR(struct client) list;
    int ready_fd, spare_fd;
    uid_t user;
    size_t joined_launchers; /* so far */
    bool any_unattended;     /* a process has joined that no launcher and no traced process started */
    struct step_output step_output;
    union packet received; /* these two are large, and on the stack would reach pages that nothing has touched */
    struct message sent;
};

/* Returns an epoll descriptor that is readable when clients_serve has work, or -1. */
int clients_start(struct clients *clients, struct trace *trace, struct processes *processes, struct monitor *monitor);

/* Accepts and reads all that is waiting. */
void clients_serve(struct clients *clients);

/* Whether this is a launcher whose command has ended and whose part of the trace is written. Starts that write. */
bool clients_is_finished(struct clients *clients, struct client *client);

/* Gives such a launcher its last notice, and lets it go. */
void clients_release(struct clients *clients, struct client *client, enum notice_kind kind, const char *text);

/* Sends the notice to one launcher. False if there is none. */
bool clients_notify(struct clients *clients, enum notice_kind kind, const char *text);

/* The --signal of the launcher that has started this command, which may be empty; NULL if there is no such launcher. */
const char *clients_signal_request(const struct clients *clients, pid_t command);

bool clients_any_connected(const struct clients *clients);

size_t clients_count_launchers(const struct clients *clients);

/* Stops listening, unless someone has just connected. The name is then free for a new recorder. */
bool clients_stop(void);
