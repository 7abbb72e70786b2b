/* The job's stderr, for a recorder that has no launcher to speak through. It is only ever borrowed for a moment: to
 * hold it would keep a pipe open. */
#pragma once

/* Notes where it leads while that can be seen, which a dying process no longer shows. Cheap enough for every poll. */
void job_stderr_remember(void);

/* A descriptor to write to and close, or -1. */
int job_stderr_open(void);
