/* The verdict as a title and a sentence, the same in every renderer. All are interned. */
#pragma once

#include "explain/report.h"

enum tone { TONE_GOOD, TONE_NEUTRAL, TONE_WARNING, TONE_BAD };

struct headline {
    enum tone tone;
    const char *title;    /* OUT OF MEMORY */
    const char *sentence; /* what happened, to what */
    const char *advice;   /* what to ask for; may be NULL */
};

/* `advice` is the report's own, or that for all the traces of a job. */
struct headline headline_of(const struct report *report, const struct advice *advice);
