/* Signals by name, and what --signal asks for. */
#pragma once

#include "memtrace/units.h"

enum { WHOLE_SHARE = 1000000 }; /* a share counts in millionths */

/* Exactly one of the last two is not 0. */
struct signal_request {
    int signal;
    uint64_t share;   /* of the limit */
    uint64_t lead_us; /* before the limit, at the present rate */
};

/* Reads USR1@85% or USR1@120s. Returns NULL, or what is wrong with the text, as the rest of a sentence about it. */
const char *signal_request_parse(const char *text, struct signal_request *request);

struct short_text format_signal(uint64_t number); /* SIGUSR1, SIGRTMIN+2, or "signal 99" */
