/* Finds the containers that keep what a Python process gains.
 *
 * Each time that the job's use has risen by a step, a census is taken of the process that has gained most: a search
 * (search.h) finds its containers, and those that have become longer since the last census are weighed (weigh.h). One
 * whose new items keep a fair part of the gain gets a record. The report decides whether that explains the growth.
 * Below an earlier peak, censuses become ever rarer, and a job whose use does not rise has none.
 */
#pragma once

#include "recorder/activity/looks.h"

enum { COUNTED_PROCESSES = 4 }; /* whose last census is kept. Like ranks leak alike */

struct keepers {
    struct looks *looks;
    uint64_t time_us;                  /* of the last census */
    uint64_t peak_bytes, trough_bytes; /* the most use at any census, and the least since the last */
    uint64_t ungained_us;              /* when use was last near that least */
    uint64_t rested_us;                /* when its cost will have been earned */
    struct census {
        uint32_t process; /* 0 if the place is free */
        uint64_t number, time_us, process_bytes;
        uintptr_t modules;
        bool is_unexplained;  /* by imports or the user's own variables, so the next searches libraries' too */
        struct table lengths; /* by the containers' addresses */
    } censuses[COUNTED_PROCESSES];
};

struct keepers_cue {
    uint64_t used_bytes;
    uint64_t headroom_bytes;  /* what a census may take memory from */
    uint64_t yardstick_bytes; /* what a step is a share of */
    double leisure;           /* times larger steps and fewer reads, as there is time for more */
};

/* Call it after each poll. */
void keepers_run(struct keepers *keepers, const struct keepers_cue *cue);
