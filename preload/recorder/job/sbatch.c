#include "recorder/job/sbatch.h"

#include <ctype.h>

#include "memtrace/containers.h"

#define BLANKS " \t"
#define MARK "#SBATCH"

enum { MAX_DIRECTIVES = 256, MAX_DIRECTIVE_BYTES = 512 }; /* no real script has more, and each is a record */

#define NO_BREAK_SPACE "\xc2\xa0" /* what copying from a web page leaves */

static const char *skip(const char *text, const char *characters)
{
    for (text += strspn(text, characters); starts_with(text, NO_BREAK_SPACE); text += strspn(text, characters))
        text += strlen(NO_BREAK_SPACE);
    return text;
}

/* SBATCH in any case, or with one letter missing, added, wrong or swapped with the next. */
static bool resembles_sbatch(const char *word, size_t length)
{
    const char *right = "SBATCH";
    size_t right_length = strlen(right);
    for (; length && right_length && toupper((unsigned char)*word) == *right; length--, right_length--)
        word++, right++;
    for (; length && right_length && toupper((unsigned char)word[length - 1]) == right[right_length - 1]; length--)
        right_length--;
    return (length <= 1 && right_length <= 1) ||
           (length == 2 && right_length == 2 && toupper((unsigned char)word[0]) == right[1] &&
            toupper((unsigned char)word[1]) == right[0]);
}

/* "# sbatch -p gpu job.sh" shows how to submit the script: it has a word that is no option's value. */
static bool is_command_line(const char *options)
{
    for (bool takes_value = false; *options && *options != '#'; options += strspn(options, BLANKS)) {
        size_t length = strcspn(options, BLANKS);
        char *word = copy_span(options, length);
        bool is_option = *word == '-', is_quoted = strpbrk(word, "'\"");
        bool is_script = ends_with(word, ".sh") || ends_with(word, ".slurm") || ends_with(word, ".sbatch");
        bool is_stray = !is_option && (!takes_value || is_script);
        takes_value = is_option && !strchr(word, '=') && (word[1] == '-' || length == 2);
        free(word);
        if (is_stray || is_quoted)
            return is_stray;
        options += length;
    }
    return false;
}

/* The options of a line that is meant as a directive, however it is spelled; or NULL. A second # switches a directive
 * off on purpose, and prose about SBATCH has no option after the word. */
static const char *options_of(const char *line)
{
    line = skip(line, BLANKS);
    bool is_comment = *line == '#';
    const char *word = is_comment ? skip(line + 1, BLANKS "!$") : line;
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    const char *options = skip(word + length, BLANKS ":");
    bool is_capitals = starts_with(word, "SBATCH");
    if (*options != '-' || !resembles_sbatch(word, length) || !(is_comment || is_capitals))
        return NULL;
    bool is_prose = islower((unsigned char)*word) && (length != strlen("SBATCH") || is_command_line(options));
    return is_prose ? NULL : options;
}

/* The quote that is open at the end of a command's line, given the one that was at its start; or 0. */
static int quote_after(const char *line, int quote)
{
    for (const char *at = line; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '\'' || *at == '"')
            quote = (unsigned char)*at;
        else if (*at == '#' && (at == line || strchr(BLANKS, at[-1])))
            break;
    }
    return quote;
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

struct scan {
    bool is_after_command;
    char *document_end; /* of the here-document that the line is in */
    int quote;          /* of the string that it is in */
};

/* Returns whether the line is a directive. */
static bool scan_line(struct scan *scan, const char *line, uint64_t number, sbatch_visitor *visit, void *context)
{
    const char *text = line + strspn(line, BLANKS);
    if (scan->document_end) {
        if (strcmp(text, scan->document_end) == 0) {
            free(scan->document_end);
            scan->document_end = NULL;
        }
        return false;
    }
    const char *options = scan->quote ? NULL : options_of(line);
    if (options) {
        bool is_read = starts_with(line, MARK) && !scan->is_after_command;
        enum directive_state state = is_read                  ? DIRECTIVE_READ
                                     : scan->is_after_command ? DIRECTIVE_AFTER_COMMAND
                                                              : DIRECTIVE_MISSPELLED;
        char *correction = is_read ? NULL : format_text(MARK " %s", options);
        visit(&(struct directive_record){number, state, line, correction}, context);
        free(correction);
    }
    if (scan->quote || (*text && *text != '#')) {
        scan->is_after_command = true;
        scan->document_end = scan->quote ? NULL : document_end(text);
        scan->quote = scan->document_end ? '\0' : quote_after(text, scan->quote);
    }
    return options;
}

void sbatch_scan(const char *script, sbatch_visitor *visit, void *context)
{
    struct scan scan = {0};
    size_t found = 0;
    for (uint64_t number = 1; *script && found < MAX_DIRECTIVES; number++) {
        size_t length = strcspn(script, "\n"), kept = length;
        while (kept && isspace((unsigned char)script[kept - 1]))
            kept--;
        char *line = copy_span(script, kept);
        script += length + (script[length] != '\0');
        if (kept > MAX_DIRECTIVE_BYTES && options_of(line))
            line[MAX_DIRECTIVE_BYTES] = '\0';
        found += scan_line(&scan, line, number, visit, context);
        free(line);
    }
    free(scan.document_end);
}
