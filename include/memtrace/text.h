/* Users' text (commands, paths, symbols) made safe to show. */
#pragma once

#include "memtrace/base.h"

#define INVALID_CHARACTER UINT32_C(0xfffd)

/* Decodes one UTF-8 character and moves past it. A byte that starts none gives INVALID_CHARACTER. */
uint32_t utf8_next(const char **cursor);

/* A new string in which control characters, direction overrides and invalid bytes are spelled as escapes. */
char *terminal_safe(const char *text);

/* A new string with the NUL-terminated arguments as a shell would take them. */
char *quote_arguments(const char *arguments, size_t size);

/* Prints "PROGRAM: message" to stderr as one safe line. */
PRINTF_LIKE(2) void complain(const char *program, const char *format, ...);
