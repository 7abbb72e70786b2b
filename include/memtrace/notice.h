/* Telling the user something on the job's stderr. The launcher does so, or the recorder where there is no launcher. */
#pragma once

#include "memtrace/session.h"

/* The prefix below which this program is installed, `depth` folders above its own; or NULL. A new string. */
char *installation_prefix(unsigned depth);

/* Starts memtrace-report, untraced, with its output on `fd`. `option` may be NULL. Returns its pid, or -1. */
int notice_start_report(const char *prefix, const char *option, const char *trace, int fd);

/* Writes the notice to `fd`. Returns the pid of the report that does so, 0 if it is already written, or -1. */
int notice_deliver(const char *prefix, enum notice_kind kind, const char *text, int fd);
