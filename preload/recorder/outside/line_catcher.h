/* Catches the Python lines of processes with no hooks in the act of growing.
 *
 * The line that is running at a random moment is the slow one, and not the one that takes memory. So the size of each
 * process is read every millisecond, and when it has risen, its stack at once. The line counts only if the size goes
 * on rising right after that. line_account.h keeps the sums.
 */
#pragma once

#include "recorder/activity/looks.h"
#include "recorder/outside/line_account.h"

enum { FOLLOWED_PYTHONS = 4 }; /* each reading costs some microseconds, a thousand times a second */

struct line_catcher {
    struct looks *looks;
    struct followed_python {
        uint32_t process; /* 0 if the place is free */
        pid_t pid;
        int size_fd, pagemap_fd;
        uint64_t bytes, rose_us;
        struct line_account account;
    } followed[FOLLOWED_PYTHONS];
    uint64_t paid_ns; /* when the reading of stacks so far will have been earned */
};

/* Follows a process that has grown, if there is room or another has been still for long. */
void line_catcher_follow(struct line_catcher *catcher, struct process *process);

/* Works for about this long, and then updates each process's `grown_by_line`. Returns false, at once, if it follows
 * none. */
bool line_catcher_run(struct line_catcher *catcher, uint64_t duration_us);
