/* The text of the user's source lines. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "sources/images.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Where a frame's source would be, and what decides whether it may be shown. */
struct source {
    const char *path;
    uint64_t line;
    uint64_t read_unix_us; /* a file that changed after this is not what ran */
    uid_t reader;          /* the trace's owner: a trace must not make the report quote a file that they cannot read */
    const char *text;      /* of a notebook's cell, which is in no file of its own */
    const char *image;     /* of the container that the process ran in, or NULL */
};

/* The whole file or cell, if it may be shown; or NULL. */
FILE *source_open(const struct source *source);

/* The line without its indentation, interned; or NULL. */
const char *source_text(const struct source *source);

/* Forgets what was read from images. */
void sources_release(void);

bool may_be_quoted(const struct stat *file, uid_t reader);
bool is_unchanged_since(const struct stat *file, uint64_t unix_us);
