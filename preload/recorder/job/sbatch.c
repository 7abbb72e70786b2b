#include "recorder/job/sbatch.h"

#include <ctype.h>
#include <strings.h>

#include "memtrace/containers.h"
#include "memtrace/directives.h"
#include "recorder/job/shell_lines.h"

#define BLANKS " \t"
#define MARK "#SBATCH"
#define OLD_MARK "#SLURM"

enum { MAX_DIRECTIVES = 256, MAX_DIRECTIVE_BYTES = 512 }; /* no real script has more, and each is a record */

#define NO_BREAK_SPACE "\xc2\xa0" /* what copying from a web page leaves */

static const char *skip(const char *text, const char *characters)
{
    for (text += strspn(text, characters); starts_with(text, NO_BREAK_SPACE); text += strspn(text, characters))
        text += strlen(NO_BREAK_SPACE);
    return text;
}

/* Of the hyphens and dashes that the text starts with. */
static size_t dashes_length(const char *text)
{
    size_t length = strspn(text, "-");
    while (typeset_dash_length(text + length)) {
        length += typeset_dash_length(text + length);
        length += strspn(text + length, "-");
    }
    return length;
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
        bool is_option = dashes_length(word) > 0, is_quoted = strpbrk(word, "'\"");
        bool is_script = ends_with(word, ".sh") || ends_with(word, ".slurm") || ends_with(word, ".sbatch");
        bool is_stray = !is_option && (!takes_value || is_script);
        takes_value = is_option && !strchr(word, '=') && (dashes_length(word) > 1 || length == 2);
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
    bool has_option = dashes_length(options) && isalpha((unsigned char)options[dashes_length(options)]);
    if (!has_option || !resembles_sbatch(word, length) || !(is_comment || is_capitals))
        return NULL;
    bool is_prose = islower((unsigned char)*word) && (length != strlen("SBATCH") || is_command_line(options));
    return is_prose ? NULL : options;
}

/* A new string: the options with plain hyphens and blanks. A word processor makes one dash of two hyphens. */
static char *correction_of(const char *options)
{
    char *correction = format_text(MARK " %s", options), *out = correction + strlen(MARK " ");
    for (char quote = '\0'; *options;) {
        size_t length = !quote && strchr(BLANKS, out[-1]) ? dashes_length(options) : 0;
        bool is_long = length && isalpha((unsigned char)options[length]) && islower((unsigned char)options[length + 1]);
        if (length > strspn(options, "-") && isalpha((unsigned char)options[length])) {
            out = mempcpy(out, "--", is_long ? 2 : 1);
            options += length;
        } else if (!quote && starts_with(options, NO_BREAK_SPACE)) {
            *out++ = ' ';
            options += strlen(NO_BREAK_SPACE);
        } else {
            quote = (char)(*options == quote ? '\0' : !quote && strchr("'\"", *options) ? *options : quote);
            *out++ = *options++;
        }
    }
    *out = '\0';
    return correction;
}

struct scan {
    sbatch_visitor *visit;
    void *context;
    uint64_t line, found;
    bool is_after_command;
    bool is_after_first_component;  /* of a heterogeneous job, whose script runs in the first */
    struct directive_word awaiting; /* an option that takes the next word for its value, in whichever line that is */
};

static void tell(struct scan *scan, enum directive_state state, const char *text, const char *correction)
{
    scan->visit(&(struct directive_record){scan->line, state, text, correction}, scan->context);
    scan->found++;
}

/* A template that leaves a name empty, as in "#SBATCH -J", loses the option that comes next. */
static void tell_if_swallowed(struct scan *scan, struct directive_word word, const char *end)
{
    if (!starts_with(word.start, "--") || !isalpha((unsigned char)word.start[2]))
        return;
    int length = (int)(end - word.start);
    char *text = format_text("%s %.*s", scan->awaiting.text, length, word.start),
         *correction = format_text(MARK " %.*s", length, word.start);
    tell(scan, DIRECTIVE_TAKEN_AS_VALUE, text, correction);
    free(text);
    free(correction);
}

static void take_read_line(struct scan *scan, const char *line, const char *options)
{
    const char *at = options, *own = options;
    struct directive_word word = directive_take_word(&at);
    scan->is_after_first_component |= strcasecmp(word.text, "hetjob") == 0 || strcasecmp(word.text, "packjob") == 0;
    if (scan->is_after_first_component)
        return;
    if (word.start && scan->awaiting.start)
        own = at;
    for (; word.start; word = directive_take_word(&at)) {
        bool is_value = scan->awaiting.start;
        if (is_value)
            tell_if_swallowed(scan, word, at);
        scan->awaiting = !is_value && directive_takes_any_value(word.text) ? word : (struct directive_word){0};
    }
    char *text = own == options ? copy_text(line) : format_text(MARK "%s", own);
    if (directive_take_word(&own).text[0] == '-')
        tell(scan, DIRECTIVE_READ, text, NULL);
    free(text);
}

static void take_line(struct scan *scan, const char *line)
{
    const char *mark = starts_with(line, MARK) ? MARK : starts_with(line, OLD_MARK) ? OLD_MARK : NULL;
    const char *options = options_of(line), *text = line;
    char *correction = options ? correction_of(options) : NULL;
    /* sbatch refuses a script with a typeset option, unless that can pass for a value. Either way it is not read. */
    bool is_typeset = options && strspn(options, "-") < dashes_length(options);
    if (mark && !scan->is_after_command && !is_typeset)
        take_read_line(scan, line, line + strlen(mark));
    else if (options)
        tell(scan, scan->is_after_command ? DIRECTIVE_AFTER_COMMAND : DIRECTIVE_MISSPELLED, line, correction);
    if (mark && is_typeset)
        scan->awaiting = (struct directive_word){0};
    free(correction);
    while (isspace((unsigned char)*text))
        text++;
    scan->is_after_command |= *text && *text != '#';
}

void sbatch_scan(const char *script, sbatch_visitor *visit, void *context)
{
    struct scan scan = {visit, context, .line = 1};
    struct shell_lines shell = {0};
    for (; *script && scan.found < MAX_DIRECTIVES; scan.line++) {
        size_t length = strcspn(script, "\n"), kept = min_u64(length, MAX_DIRECTIVE_BYTES);
        while (kept && isspace((unsigned char)script[kept - 1]))
            kept--;
        char *line = copy_span(script, kept);
        if (!shell_take_line(&shell, script))
            take_line(&scan, line);
        free(line);
        script += length + (script[length] != '\0');
    }
}
