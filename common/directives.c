#include "memtrace/directives.h"

#include <stdlib.h>

#define BLANKS " \t"

const char *directive_value(const char *line, const char *name)
{
    const char *value = NULL;
    bool is_short = name[1] != '-';
    for (const char *word = strchr(line, '-'); word && *word && *word != '#'; word += strspn(word, BLANKS)) {
        if (starts_with(word, name) && (is_short || strspn(word + strlen(name), "=" BLANKS)))
            value = word + strlen(name) + strspn(word + strlen(name), "=\"'" BLANKS);
        word += strcspn(word, BLANKS);
    }
    return value;
}

bool directive_asks_for_memory(const char *line)
{
    return directive_value(line, "--mem") || directive_value(line, "--mem-per-cpu") ||
           directive_value(line, "--mem-per-gpu");
}

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S; 0 for anything else. */
static uint64_t seconds_of(const char *time)
{
    uint64_t parts[3] = {0}, days = 0;
    size_t count = 0;
    bool has_days = false;
    for (char *end; time && count < LENGTH_OF(parts); time = *end == ':' || *end == '-' ? end + 1 : NULL) {
        uint64_t number = min_u64(strtoull(time, &end, 10), UINT32_MAX);
        if (*end == '-' && !has_days) {
            days = number;
            has_days = true;
        } else {
            parts[count++] = number;
        }
    }
    return has_days || count == 3 ? ((days * 24 + parts[0]) * 60 + parts[1]) * 60 + parts[2] : parts[0] * 60 + parts[1];
}

uint64_t directive_time_limit_s(const char *line)
{
    const char *time = directive_value(line, "--time");
    return round_up(seconds_of(time ? time : directive_value(line, "-t")), 60);
}
