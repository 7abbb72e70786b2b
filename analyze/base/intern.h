/* Strings and arrays that last as long as the reports do. Equal strings are kept once, so their addresses compare. */
#pragma once

#include "memtrace/base.h"

__attribute__((returns_nonnull)) const char *intern_text(const char *text);
__attribute__((returns_nonnull)) const char *intern_span(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) const char *intern_format(const char *format, ...);
__attribute__((returns_nonnull)) void *intern_copy(const void *data, size_t size);

/* NULL for an empty string. */
const char *intern_nonempty(const char *text);

uint64_t intern_total_bytes(void);

/* Frees all of it. */
void intern_release(void);
