/* Decides what the user is told on the job's stderr, and says each thing once for the node. */
#pragma once

#include "recorder/control/clients.h"
#include "recorder/control/headroom.h"
#include "recorder/control/kill_watch.h"

struct announcer {
    struct trace *trace;
    struct clients *clients;
    struct monitor *monitor;
    struct kill_watch *watch;
    struct job_stderr stream;
    struct peak_trend trend;
    char *first_warning, *setting_warning, *signal_warning;
    pid_t report; /* the latest that the recorder itself has started */
    struct {
        bool first_warning, setting_warning, signal_warning, path, trace_failure, headroom, kill, failed_command;
    } told;
    bool has_withdrawn;
};

/* `warning` is said as soon as there is someone to hear it; it may be NULL. */
struct announcer announcer_new(struct clients *clients, struct kill_watch *watch, char *warning);

/* Says what is due: a failure of the trace, a kill, or headroom that is running out. Then gives each launcher whose
 * command has ended its closing line. */
void announcer_run(struct announcer *announcer);

/* Says it now. Returns false if there is nobody to tell yet. */
bool announcer_tell(struct announcer *announcer, enum notice_kind kind, const char *text);

/* Whether there has been a kill whose verdict is yet to be printed in full. */
bool announcer_owes_verdict(const struct announcer *announcer);
