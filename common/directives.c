#include "memtrace/directives.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "memtrace/containers.h"

#define SHORT_FLAGS "HOQVWhsv"       /* they have no value, so another short option may follow in the same word */
#define SHORT_TEXT_OPTIONS "ADJeioq" /* the short forms of text_options */

static const char *const text_options[] = {"--account",   "--chdir",  "--comment", "--error", "--input", "--job-name",
                                           "--mail-user", "--output", "--qos",     "--wckey", "--wrap"};

struct directive_word directive_take_word(const char **options)
{
    const char *at = *options;
    while (isspace((unsigned char)*at))
        at++;
    struct directive_word word = {.start = at};
    size_t length = 0;
    for (char quote = '\0'; *at && (quote || (!isspace((unsigned char)*at) && *at != '#')); at++) {
        bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        if (!is_escaped && (quote ? *at == quote : *at == '"' || *at == '\''))
            quote = (char)(quote ? '\0' : *at);
        else if (length < sizeof word.text - 1)
            word.text[length++] = *at;
    }
    *options = at;
    /* sbatch reads no further in a line than to a word that is empty, as "" is. */
    return length ? word : (struct directive_word){0};
}

/* A long option may be shortened, but not to the name of another. */
static bool is_long_option(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");
    bool is_mem = length == strlen("--mem") && starts_with(word, "--mem");
    return length > strlen("--") && strncmp(word, name, length) == 0 && (!is_mem || !name[length]);
}

/* The letter of the short option that may have a value in this word, with that value behind it. */
static const char *short_option(const char *word)
{
    return word[0] == '-' && word[1] != '-' ? word + 1 + strspn(word + 1, SHORT_FLAGS) : "";
}

bool directive_takes_any_value(const char *word)
{
    for (size_t i = 0; i < LENGTH_OF(text_options); i++)
        if (is_long_option(word, text_options[i]))
            return !strchr(word, '=');
    const char *letter = short_option(word);
    return *letter && strchr(SHORT_TEXT_OPTIONS, *letter) && !letter[1];
}

/* `letter` is the option's short form, or 0. */
static struct directive_word value_of(const char *line, const char *name, char letter)
{
    struct directive_word value = {0};
    const char *options = line + (*line == '#');
    while (isupper((unsigned char)*options))
        options++;
    for (struct directive_word word; (word = directive_take_word(&options)).start;) {
        const char *equals = strchr(word.text, '='), *found = short_option(word.text);
        bool is_long = is_long_option(word.text, name), is_short = letter && *found == letter;
        const char *joined = is_long && equals ? equals + 1 : is_short && found[1] ? found + 1 : NULL;
        if (joined) {
            value.start = word.start;
            memcpy(value.text, joined, strlen(joined) + 1);
        } else if (is_long || is_short) {
            value = directive_take_word(&options);
        } else if (directive_takes_any_value(word.text)) {
            directive_take_word(&options);
        }
    }
    return value;
}

struct directive_word directive_value(const char *line, const char *name)
{
    return value_of(line, name, '\0');
}

bool directive_asks_for_memory(const char *line)
{
    return directive_value(line, "--mem").start || directive_value(line, "--mem-per-cpu").start ||
           directive_value(line, "--mem-per-gpu").start;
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

void directive_read_time_limit(const char *line, uint64_t *limit_s)
{
    struct directive_word time = value_of(line, "--time", 't');
    if (time.start)
        *limit_s = isdigit((unsigned char)time.text[0]) ? round_up(seconds_of(time.text), 60) : 0;
}

size_t typeset_dash_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    bool is_dash = starts_with(text, "\xe2\x80") && bytes[2] >= 0x90 && bytes[2] <= 0x95; /* U+2010 to U+2015 */
    return is_dash || starts_with(text, "\xe2\x88\x92") ? 3 : 0;                          /* or the minus sign */
}

static bool has_typeset_option(const char *line)
{
    for (const char *at = line; *at; at++)
        if (typeset_dash_length(at) && at > line && !isalnum((unsigned char)at[-1]))
            return true;
    return false;
}

char *directive_complaint(const struct directive_record *directive, const char *effect)
{
    if (directive->state == DIRECTIVE_TAKEN_AS_VALUE) {
        int length = (int)strcspn(directive->text, " ");
        return format_text("%.*s has no value, so sbatch took \"%s\" in line %" PRIu64
                           " of the script for one%s. Give %.*s a value, or remove it.",
                           length, directive->text, directive->text + length + (directive->text[length] != '\0'),
                           directive->line, effect, length, directive->text);
    }
    bool has_dash = has_typeset_option(directive->text) && !has_typeset_option(directive->correction);
    return format_text("sbatch ignored line %" PRIu64 " of the script, \"%s\"%s. Write \"%s\" %s%s.", directive->line,
                       directive->text, effect, directive->correction,
                       directive->state == DIRECTIVE_AFTER_COMMAND ? "above the first command"
                                                                   : "from the first column",
                       has_dash ? ", with plain hyphens: that line has a long dash" : "");
}
