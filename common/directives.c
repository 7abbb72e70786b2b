#include "memtrace/directives.h"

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
