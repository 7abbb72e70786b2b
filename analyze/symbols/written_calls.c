#include "symbols/written_calls.h"

#include <ctype.h>

#include "base/intern.h"

static bool is_path_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '.' || (character & 0x80);
}

static const char *end_of_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != *quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at : at - 1;
}

static void add_call(struct written_calls *calls, const char *line, const char *bracket)
{
    const char *start = bracket;
    while (start > line && is_path_character(start[-1]))
        start--;
    if (start == bracket || calls->count == MOST_WRITTEN_CALLS)
        return;
    const char *path = intern_span(start, (size_t)(bracket - start)), *dot = strchr(path, '.');
    const char *name = dot ? strrchr(path, '.') + 1 : path;
    if (*name)
        calls->items[calls->count++] =
            (struct written_call){dot ? intern_span(path, (size_t)(dot - path)) : NULL, dot ? dot + 1 : path, name};
}

struct written_calls written_calls_in(const char *line)
{
    struct written_calls calls = {0};
    for (const char *at = line; at && *at && *at != '#'; at++) {
        bool follows_value = at > line && (is_path_character(at[-1]) || at[-1] == ')' || at[-1] == ']');
        if (*at == '"' || *at == '\'')
            at = end_of_string(at);
        else if (*at == '(')
            add_call(&calls, line, at);
        else if (strchr("+-*/%@&|^~<>!", *at) || starts_with(at, "==") || (*at == '[' && follows_value))
            calls.has_operator = true;
    }
    return calls;
}
