/* A descriptor of the job's that stays open in one of memtrace's processes keeps a pipe from closing. */
#pragma once

/* Closes every descriptor but these two, which may be the same. */
void descriptors_close_except(int first, int second);

/* Opens /dev/null as whichever of stdin, stdout and stderr is closed, so that no socket or file gets its number. */
void descriptors_fill_standard(void);
