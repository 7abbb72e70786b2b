#include "sbatch.h"

#include <strings.h>

#include "memtrace/containers.h"

#define BLANKS " \t"
#define MARK "#SBATCH"

enum { MAX_DIRECTIVES = 256, MAX_DIRECTIVE_BYTES = 512 };

/* The options of a line that is meant as a directive, however it is spelled; or NULL. A second # switches a directive
 * off on purpose, and prose about SBATCH has no option after the word. */
static const char *options_of(const char *line)
{
    if (starts_with(line, MARK))
        return line + strlen(MARK) + strspn(line + strlen(MARK), BLANKS);
    line += strspn(line, BLANKS);
    if (*line != '#')
        return NULL;
    line += 1 + strspn(line + 1, BLANKS "!");
    if (strncasecmp(line, "SBATCH", strlen("SBATCH")) != 0)
        return NULL;
    line += strlen("SBATCH");
    line += strspn(line, BLANKS);
    return *line == '-' ? line : NULL;
}

/* The word that ends a here-document which this command starts, as a new string; or NULL. Scripts write other
 * scripts that way, directives and all. */
static char *document_end(const char *line)
{
    const char *at = strstr(line, "<<");
    if (!at || at[2] == '<')
        return NULL;
    at += 2 + strspn(at + 2, "-" BLANKS "'\"\\");
    size_t length = strcspn(at, BLANKS "'\";|&<>)");
    return length && (*at < '0' || *at > '9') ? copy_span(at, length) : NULL;
}

void sbatch_scan(const char *script, void (*visit)(const struct directive_record *directive, void *context),
                 void *context)
{
    bool after_command = false;
    char *document = NULL;
    size_t found = 0;
    for (uint64_t number = 1; *script && found < MAX_DIRECTIVES; number++) {
        size_t length = strcspn(script, "\n");
        char *line = copy_span(script, min_u64(length - (length && script[length - 1] == '\r'), MAX_DIRECTIVE_BYTES));
        script += length + (script[length] != '\0');
        const char *text = line + strspn(line, BLANKS), *options = options_of(line);
        if (document) {
            if (strcmp(text, document) == 0) {
                free(document);
                document = NULL;
            }
        } else if (options && *options && *options != '#') {
            enum directive_state state = after_command             ? DIRECTIVE_AFTER_COMMAND
                                         : starts_with(line, MARK) ? DIRECTIVE_READ
                                                                   : DIRECTIVE_MISSPELLED;
            char *correction = state == DIRECTIVE_READ ? NULL : format_text(MARK " %s", options);
            visit(&(struct directive_record){number, state, line, correction}, context);
            free(correction);
            found++;
        } else if (*text && *text != '#') {
            after_command = true;
            document = document_end(text);
        }
        free(line);
    }
    free(document);
}
