/* One line on stderr that shows how far a long analysis has come. Only a terminal gets it. */
#pragma once

#include <stddef.h>

void progress_start(size_t trace_count);

/* Erases the line. Call it before anything else is printed. */
void progress_stop(void);
