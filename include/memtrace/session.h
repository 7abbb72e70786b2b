/* How processes find their recorder, and what they say to it.
 *
 * A recorder listens on an abstract Unix socket. Whoever binds the name first starts it. Nothing here allocates or
 * uses stdio, so hooks may call it.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "memtrace/base.h"

#define ENV_RECORDER "MEMTRACE_RECORDER"
#define ENV_OUTPUT "MEMTRACE_OUTPUT"
#define ENV_SAMPLE "MEMTRACE_SAMPLE"
#define ENV_LIMIT "MEMTRACE_LIMIT"
#define ENV_QUIET "MEMTRACE_QUIET"
#define ENV_DISABLE "MEMTRACE_DISABLE"
#define ENV_AUTO "MEMTRACE_AUTO"
#define ENV_KEEP "MEMTRACE_KEEP"
#define ENV_GROUP "MEMTRACE_GROUP"
#define ENV_SIGNAL "MEMTRACE_SIGNAL"
#define ENV_ATTACHED "MEMTRACE_ATTACHED" /* only from a launcher to its own recorder */

/* Paths below the installation prefix. */
#define LIBRARY_PATH "/lib/libmemtrace.so"
#define RECORDER_PATH "/lib/memtrace/memtrace-recorder"
#define REPORT_PATH "/bin/memtrace-report"

enum {
    SESSION_NAME_SIZE = 33, /* 16 hex digits for the job step and node, 16 for the recorder, and a NUL */
    RECORDER_LISTEN_FD = 3,
    HELLO_TEXT_SIZE = 2048,
};

enum message_type {
    MESSAGE_HELLO = 1, /* process to recorder, with the ring's descriptor */
    MESSAGE_JOIN,      /* launcher to recorder: I am about to start a command, and `text` is its --signal */
    MESSAGE_STARTED,   /* launcher to recorder: the command's pid */
    MESSAGE_SIGNAL,    /* launcher to recorder: signal `status` came from `pid` */
    MESSAGE_ENDED,     /* launcher to recorder: the command's status */
    MESSAGE_READY,     /* recorder to launcher: the first reading is taken */
    MESSAGE_NOTICE,    /* recorder to launcher: tell the user something now */
    MESSAGE_DONE,      /* recorder to launcher: the trace is written, and the notice closes the run */
    MESSAGE_PYTHON,    /* process to recorder, with a descriptor that reads its memory */
    MESSAGE_DETACH,    /* launcher to recorder: stop watching `pid` */
};

enum hello_flag {
    HELLO_UNATTENDED = 1 << 0,      /* no launcher and no traced process started it */
    HELLO_MALLOC_BYPASSED = 1 << 1, /* the program has its own malloc, ahead of the hooks */
};

struct hello {
    uint32_t type, ring_version;
    int32_t pid, parent_pid;
    uint32_t flags;
    uint32_t rank; /* plus one; 0 where there is none */
    uint64_t time_ns;
    uint64_t sample_bytes;
    uint64_t fork_token;        /* of the parent's EVENT_FORK, or 0 after exec */
    char text[HELLO_TEXT_SIZE]; /* the working folder, a NUL, and the arguments with a NUL after each; sent cut short */
};

/* What it takes to read a process's Python threads from outside. The addresses are the process's. */
struct python_offer {
    uint32_t type, ring_version;
    uint32_t minor, is_free_threaded;
    uint64_t module_start, module_end; /* of the interpreter's program or library */
    uint64_t runtime, interpreter;     /* _PyRuntime or 0, and the PyInterpreterState */
    uint64_t code_type, string_type, bytes_type, folder_key;
    uint64_t pthread, thread_id; /* of the sender, which show where the C library keeps a thread's id.
                                    Without a `pthread`, it is the oldest thread's */
};

enum notice_kind {
    NOTICE_NONE,
    NOTICE_LINE,         /* `text` is a summary */
    NOTICE_WARNING,      /* `text` is a warning */
    NOTICE_VERDICT,      /* `text` is the trace's path: print the short report */
    NOTICE_LOW_HEADROOM, /* `text` is a warning, a newline and the trace's path: name the growing holder too */
};

struct message {
    uint32_t type;
    uint32_t notice;
    int32_t pid, status;
    char text[PATH_MAX + 256];
    char finished_trace[PATH_MAX]; /* with MESSAGE_DONE to the last launcher */
};

/* True if the variable is set to something other than nothing or 0. */
bool environment_flag(const char *name);

/* The mean gap between samples that the environment asks for. If it asks for none, the gap may widen. */
uint64_t environment_sample_bytes(void);
uint64_t environment_widest_sample_bytes(void);

/* The recorder's name that this process has inherited, or NULL if there is none or it belongs to another job step. */
const char *session_inherited_name(void);

/* The name that all processes of this job step and node derive; outside a scheduler, a new one. */
void session_choose_name(char name[SESSION_NAME_SIZE]);

struct session {
    int socket;     /* connected, and closed on exec; or -1, with errno set */
    pid_t recorder; /* 0 if it cannot be seen */
};

/* A listener of another user is refused with EPERM. */
struct session session_connect(const char *name);

/* Whether a signal or a debugger has stopped the process. */
bool pid_is_stopped(pid_t pid);

/* As session_connect, but starts the recorder below `prefix` if nobody listens, and then sets *started. */
struct session session_connect_or_start(const char *name, const char *prefix, bool *started);
