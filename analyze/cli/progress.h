/* One line on stderr that shows how far a long analysis has come. Only a terminal gets it. */
#pragma once

#include <stddef.h>

void progress_start(size_t trace_count);

/* For very many traces, which the caller counts. */
void progress_start_counting(void);
void progress_count(const char *activity, size_t done, size_t total);

/* Erases the line. Call it before anything else is printed. */
void progress_stop(void);
