/* The file that --html writes. Errors are interned sentences. */
#pragma once

#include "job/merge.h"

/* Why the page must not go there, or NULL. `--html TRACE`, with the page's name forgotten, is an easy mistake. */
const char *page_file_objection(const char *path);

/* An earlier page stays until the new one is whole. "-" is stdout. */
const char *page_file_write(const char *path, const struct job *job, size_t top, bool reloads);
