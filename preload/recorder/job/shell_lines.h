/* Follows a shell script line by line, far enough to say which lines are data: those of a here-document or of a string.
 * Scripts write other scripts that way, directives and all. */
#pragma once

#include "memtrace/base.h"

enum { MOST_SHELL_NESTING = 32 };

/* All zeroes is the start of a script. */
struct shell_lines {
    char open[MOST_SHELL_NESTING]; /* the strings and brackets that have not been closed */
    size_t depth;
    const char *documents_end; /* in the script: where the here-documents end that have been announced */
};

/* Takes the line that starts here, in a script that ends with a NUL. Returns whether it starts within data. */
bool shell_take_line(struct shell_lines *shell, const char *line);
