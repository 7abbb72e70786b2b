#include "recorder/context/last_words.h"

#include <ctype.h>
#include <stdlib.h>

#include "memtrace/containers.h"

enum {
    STRAY_LINES = 2,           /* that a wrapper or another thread prints in the meantime */
    LONGEST_LINE_BYTES = 1024, /* phrases stand near the start of a line, and this bounds the search */
};

/* Reads "7.45 GiB", "7.5 Gb", "8,000 bytes" or "8000". Returns its end, or NULL. */
static const char *read_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGTPE";
    const char *start = text;
    double value = 0, place = 1;
    for (; isdigit((unsigned char)*text) || (text > start && *text == ',' && isdigit((unsigned char)text[1])); text++)
        value = *text == ',' ? value : value * 10 + (*text - '0');
    if (text == start)
        return NULL;
    for (text += *text == '.'; isdigit((unsigned char)*text); text++)
        value += (*text - '0') * (place /= 10);
    const char *word = text + (*text == ' '), *unit = *word ? strchr(units, *word) : NULL;
    size_t length = unit ? strspn(word + 1, "iBb") : 0;
    if (length) {
        for (const char *step = units; step <= unit; step++)
            value *= KIB;
        text = word + 1 + length;
    } else if (starts_with(word, "bytes")) {
        text = word + strlen("bytes");
    }
    *bytes = value < (double)INT64_MAX ? (uint64_t)value : INT64_MAX;
    return text;
}

/* Matches the pattern up to its next `*` at the very start of the text. Returns the end of the match, or NULL. */
static const char *match_piece(const char *text, const char *pattern, struct words_record *figures)
{
    while (text && *pattern && *pattern != '*') {
        if (*pattern == '{') {
            text = read_size(text, starts_with(pattern, "{size}") ? &figures->size_bytes : &figures->limit_bytes);
            pattern = strchrnul(pattern, '}');
            pattern += *pattern != '\0';
        } else {
            text = *text == *pattern++ ? text + 1 : NULL;
        }
    }
    return text;
}

static bool matches(const char *line, const char *pattern, struct words_record *figures)
{
    *figures = (struct words_record){0};
    bool is_tied = *pattern == '^';
    for (pattern += is_tied;; pattern++, is_tied = false) {
        const char *end = match_piece(line, pattern, figures);
        while (!end && !is_tied && *line && (line = *pattern == '{' ? line + 1 : strchr(line + 1, *pattern)))
            end = match_piece(line, pattern, figures);
        if (!end || !(pattern = strchr(pattern, '*')))
            return end != NULL;
        line = end;
    }
}

/* Launchers put the rank before each line: "[rank3]: " or " 3: ". */
static const char *without_label(const char *line)
{
    const char *number = starts_with(line, "[rank") ? line + strlen("[rank") : line + strspn(line, " ");
    const char *end = number + strspn(number, "0123456789");
    end += end > number && *end == ']';
    return end > number && end[0] == ':' && (end[1] == ' ' || !end[1]) ? end + 1 + (end[1] == ' ') : line;
}

/* `is_prepared` has a flag for each phrase: whether its earlier line has been seen. */
static const struct phrase_rule *phrase_in(const struct phrases *phrases, const char *line, bool *is_prepared,
                                           struct words_record *figures)
{
    for (size_t i = 0; i < phrases->rules.count; i++) {
        const struct phrase_rule *rule = &phrases->rules.items[i];
        is_prepared[i] = is_prepared[i] || !rule->after || matches(line, rule->after, figures);
        for (size_t n = 0; is_prepared[i] && n < rule->patterns->texts.count; n++)
            if (matches(line, rule->patterns->texts.items[n], figures))
                return rule;
    }
    return NULL;
}

struct reading {
    struct words_record found;
    unsigned lines_left; /* before the words that were found are no longer the last */
    bool is_linked;      /* the line before was a PHRASE_LINK */
    bool is_in_sequel;   /* the error after such a line has begun, and the line that names it is still to come */
};

static void take_line(struct reading *reading, const struct phrase_rule *rule, const struct words_record *figures,
                      bool is_recent)
{
    const struct phrase *phrase = rule ? &rule->phrase : NULL;
    if (phrase && phrase->kind == PHRASE_OTHER_ERROR && reading->is_linked) {
        reading->is_in_sequel = true;
    } else if (phrase && phrase->kind < PHRASE_LINK) {
        reading->found = (struct words_record){.is_last = is_recent,
                                               .size_bytes = figures->size_bytes,
                                               .limit_bytes = figures->limit_bytes,
                                               .kind = phrase->kind,
                                               .phrase = phrase->name,
                                               .said = phrase->said};
        reading->lines_left = rule->more_lines + STRAY_LINES;
        reading->is_in_sequel = false;
    } else if (!phrase && reading->is_in_sequel) {
        reading->is_in_sequel = false;
    } else if (!phrase && reading->lines_left) {
        reading->lines_left--;
    } else if (!phrase) {
        reading->found.is_last = false;
    }
    reading->is_linked = phrase && phrase->kind == PHRASE_LINK;
}

/* R breaks a long message after the call that it names, and indents the rest. */
static bool is_quoted(const char *line, const char *previous)
{
    return isspace((unsigned char)*line) && !(starts_with(previous, "Error in ") && ends_with(previous, ": "));
}

struct words_record last_words_find(const struct phrases *phrases, char *text, size_t length, size_t recent_from)
{
    struct reading reading = {0};
    bool *is_prepared = allocate_zeroed(phrases->rules.count + 1, sizeof *is_prepared);
    const char *previous = "";
    text[length] = '\0';
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strcspn(text + at, "\r\n");
        text[at + min_u64(size, LONGEST_LINE_BYTES)] = '\0';
        const char *line = without_label(text + at);
        struct words_record figures = {0};
        if (*line && !is_quoted(line, previous))
            take_line(&reading, phrase_in(phrases, line, is_prepared, &figures), &figures, at >= recent_from);
        previous = line;
    }
    free(is_prepared);
    return reading.found;
}
