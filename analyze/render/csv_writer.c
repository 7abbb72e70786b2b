#include "render/csv_writer.h"

#include <stdlib.h>

#include "memtrace/text.h"

/* A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe keeps it text. */
void csv_text(FILE *out, const char *text)
{
    char *safe = terminal_safe(text);
    char first = safe[strspn(safe, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (const char *at = safe; *at; at++)
        fprintf(out, "%s%c", *at == '"' ? "\"" : "", *at);
    fputc('"', out);
    free(safe);
}
