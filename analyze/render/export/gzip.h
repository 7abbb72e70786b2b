/* The gzip container (RFC 1952), with stored blocks: readers of profiles expect it, and it needs no library. */
#pragma once

#include <stdio.h>

#include "memtrace/base.h"

void gzip_write(FILE *out, const uint8_t *bytes, size_t size);
