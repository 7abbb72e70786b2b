#include "symbols/item_writes.h"

#include <regex.h>
#include <stdlib.h>

#include "base/intern.h"

#define NAME "[[:alpha:]_][[:alnum:]_]*"
#define STATEMENT_START "(^|[:;])[[:space:]]*"

enum { DEEPEST_INDENT = 64 };

/* What the last group matched, interned; or NULL. */
static const char *last_group(const regex_t *pattern, const char *text)
{
    regmatch_t groups[4];
    if (!text || regexec(pattern, text, LENGTH_OF(groups), groups, 0) != 0)
        return NULL;
    const regmatch_t *last = &groups[pattern->re_nsub];
    return intern_span(text + last->rm_so, (size_t)(last->rm_eo - last->rm_so));
}

/* With its dot, if it is an attribute. */
static const char *assigned_name(const struct frame *line)
{
    regex_t pattern;
    if (regcomp(&pattern, "^(" NAME "[.])*(" NAME ") *=[^=]", REG_EXTENDED) != 0)
        return NULL;
    const char *text = source_text(&line->source), *name = last_group(&pattern, text);
    regfree(&pattern);
    return name && strcspn(text, ".") < strcspn(text, "=") ? intern_format(".%s", name) : name;
}

static struct frame only_write(FILE *file, const struct frame *line, const regex_t *write, const regex_t *definition)
{
    struct frame found = *line;
    const char *functions[DEEPEST_INDENT] = {0}; /* by the column at which each is defined */
    char *text = NULL;
    size_t capacity = 0, count = 0;
    for (uint64_t number = 1; getline(&text, &capacity, file) >= 0; number++) {
        size_t indent = strspn(text, " \t");
        if (indent >= DEEPEST_INDENT || strchr("#)\r\n", text[indent]))
            continue;
        for (size_t column = indent; column < DEEPEST_INDENT; column++)
            functions[column] = NULL;
        functions[indent] = last_group(definition, text);
        if (regexec(write, text, 0, NULL, 0) != 0)
            continue;
        count++;
        found.line = found.source.line = number;
        found.function = "<module>";
        for (size_t column = 0; column <= indent; column++)
            found.function = functions[column] ? functions[column] : found.function;
    }
    free(text);
    return count == 1 ? found : *line;
}

struct item_write item_write_for(const struct frame *line)
{
    const char *name = assigned_name(line);
    FILE *file = name ? source_open(&line->source) : NULL;
    if (!file)
        return (struct item_write){0};
    bool is_attribute = *name == '.';
    name += is_attribute;
    const char *target =
        intern_format(STATEMENT_START "%s%s[[][^=]*[]] *[-+*]?=[^=]", is_attribute ? "(" NAME "[.])+" : "", name);
    struct frame found = *line;
    regex_t write, definition;
    if (regcomp(&write, target, REG_EXTENDED | REG_NOSUB) == 0) {
        if (regcomp(&definition, "^[[:space:]]*(async +)?def +(" NAME ")", REG_EXTENDED) == 0) {
            found = only_write(file, line, &write, &definition);
            regfree(&definition);
        }
        regfree(&write);
    }
    fclose(file);
    if (found.line == line->line)
        return (struct item_write){0};
    const struct frame *frame = intern_copy(&found, sizeof found);
    return (struct item_write){
        name, intern_copy(&(struct stack){frame, 1, frame, false, frame_key(frame), NULL}, sizeof(struct stack))};
}
