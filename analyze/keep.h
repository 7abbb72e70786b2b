/* Strings and arrays that last as long as the reports do. Equal strings are kept once, so their addresses compare. */
#pragma once

#include "memtrace/base.h"

__attribute__((returns_nonnull)) const char *keep_text(const char *text);
__attribute__((returns_nonnull)) const char *keep_span(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) const char *keep_format(const char *format, ...);
__attribute__((returns_nonnull)) void *keep_copy(const void *data, size_t size);

/* NULL for an empty string. */
const char *keep_nonempty(const char *text);

uint64_t keep_total_bytes(void);

/* Frees all of it. */
void keep_release(void);
