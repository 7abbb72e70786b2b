/* The recorder's socket: hellos from processes, and the launchers, which stay connected while their commands run. */
#pragma once

#include "memtrace/session.h"

/* Returns an epoll descriptor that is readable when clients_serve has work, or -1. */
int clients_start(void);

/* Accepts and reads all that is waiting. */
void clients_serve(void);

/* Tells the launchers whose commands have ended that the trace is written. */
void clients_release_finished(void);

/* Sends the notice to one launcher. False if there is none. */
bool clients_notify(enum notice_kind kind, const char *text);

bool clients_any_connected(void);

/* How many there have been so far. */
size_t clients_joined_launchers(void);

/* Whether a process has joined that no launcher and no traced process started. */
bool clients_any_unattended(void);

/* Stops listening, unless someone has just connected. The name is then free for a new recorder. */
bool clients_stop(void);
