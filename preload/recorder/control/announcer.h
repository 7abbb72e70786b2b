/* Decides what the user is told on the job's stderr, and says each thing once for the node. */
#pragma once

#include "memtrace/session.h"

/* `warning` is said as soon as there is someone to hear it; it may be NULL. */
void announcer_start(char *warning);

/* Says what is due: a failure of the trace, a kill, or headroom that is running out. */
void announcer_run(void);

/* What a launcher prints when its command has ended. *text is a new string, or NULL. */
enum notice_kind announcer_closing_notice(bool has_failed, bool is_last, char **text);
