/* The verdict as a title and a sentence, the same in every renderer. All are interned. */
#pragma once

#include "job/merge.h"

enum tone { TONE_GOOD, TONE_NEUTRAL, TONE_WARNING, TONE_BAD };

struct headline {
    enum tone tone;
    const char *title;    /* OUT OF MEMORY */
    const char *sentence; /* what happened, to what */
    const char *advice;   /* what to ask for; may be NULL */
    const char *progress; /* where the job was, by its marks; may be NULL */
};

struct headline headline_of(const struct report *report);

/* That of the first domain, with the advice for all that are sized together with it. */
struct headline job_headline(const struct job *job);
