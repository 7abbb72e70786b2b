/* The launcher's part in marks. */
#pragma once

/* memtrace --mark: makes one of these words for whoever ran memtrace. Does nothing outside a traced job. */
void marks_make(char *const *words);

/* Lets the command's Python import memtrace, after all that it has on its own PYTHONPATH. */
void marks_export_module(void);
