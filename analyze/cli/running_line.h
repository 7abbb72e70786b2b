/* The user's line that a job was last seen running, found in one pass and a few bytes for each frame. */
#pragma once

/* A new string such as "train.py:41 validate"; NULL if there is none, or the trace cannot be read. */
char *last_running_line(const char *trace_path);
