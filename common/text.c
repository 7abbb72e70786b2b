#include "memtrace/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "memtrace/containers.h"

uint32_t utf8_next(const char **cursor)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return INVALID_CHARACTER;
    unsigned more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3fU >> more);
    for (unsigned i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return INVALID_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    if (character < smallest[more] || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        return INVALID_CHARACTER;
    *cursor += more;
    return character;
}

static bool is_printable(uint32_t character)
{
    bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool reorders = (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return !is_control && !reorders && character != INVALID_CHARACTER;
}

char *terminal_safe(const char *text)
{
    char *result = allocate_zeroed(strlen(text) + 1, 4), *out = result;
    while (*text) {
        const char *start = text;
        bool printable = is_printable(utf8_next(&text));
        for (; start < text; start++) {
            if (printable)
                *out++ = *start;
            else if (*start == '\n')
                out = stpcpy(out, "\\n");
            else
                out += snprintf(out, 5, "\\x%02x", (unsigned char)*start);
        }
    }
    return result;
}

char *quote_arguments(const char *arguments, size_t size)
{
    char *result = allocate_zeroed(size + 1, 5), *out = result;
    for (size_t at = 0; at < size;) {
        const char *argument = arguments + at;
        size_t length = strnlen(argument, size - at);
        bool quoted = length == 0;
        for (size_t i = 0; i < length; i++)
            quoted |= strchr(" \t\n\"'\\$`|&;<>()*?#", argument[i]) != NULL;
        out = stpcpy(stpcpy(out, at ? " " : ""), quoted ? "'" : "");
        for (size_t i = 0; i < length; i++)
            out = argument[i] == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, argument + i, 1);
        out = stpcpy(out, quoted ? "'" : "");
        at += length + 1;
    }
    return result;
}

void complain(const char *program, const char *format, ...)
{
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char *safe = terminal_safe(message);
    fprintf(stderr, "%s: %s\n", program, safe);
    free(safe);
}
