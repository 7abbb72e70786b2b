#include "memtrace/phrases.h"

enum { ANY_NUMBER_OF_LINES = 1 << 20 };

static const char *take_field(struct phrase_rule *rule, const struct entry_field *field)
{
    static const char *const kinds[PHRASE_KINDS] = {"",           "gpu",   "own-limit",   "thread", "heap-full",
                                                    "allocation", "fault", "other-error", "link",   "aftermath"};
    enum key { WORDS, MEANS, NAME, CALLED, AFTER, MORE_LINES, PRIORITY, SOURCE, UNTESTED, KEYS };
    static const char *const keys[KEYS] = {PHRASE_KEY,   "means",    "name",   "called",  "after",
                                           "more-lines", "priority", "source", "untested"};
    const char *text = field->texts.items[0];
    long number = 0;
    switch ((enum key)entry_word_index(field->key, keys, KEYS)) {
    case WORDS:
        rule->patterns = field;
        FOR_EACH (pattern, &field->texts)
            if (!(*pattern)[strspn(*pattern, "^*")])
                return "these words would match every line";
        return NULL;
    case MEANS:
        rule->phrase.kind = (enum phrase_kind)entry_word_index(text, kinds, PHRASE_KINDS);
        return rule->phrase.kind == PHRASE_KINDS ? "\"means\" must be allocation, own-limit, heap-full, gpu or thread"
                                                 : NULL;
    case NAME:
        rule->phrase.name = text;
        return NULL;
    case CALLED:
        rule->phrase.said = text;
        return NULL;
    case AFTER:
        rule->after = text;
        return NULL;
    case MORE_LINES:
        if (strcasecmp(text, "any") == 0)
            number = ANY_NUMBER_OF_LINES;
        else if (!entry_number(text, &number) || number < 0)
            return "\"more-lines\" must be a whole number, or any";
        rule->more_lines = (unsigned)min_u64((uint64_t)number, ANY_NUMBER_OF_LINES);
        return NULL;
    case PRIORITY:
        return entry_number(text, &rule->priority) ? NULL : "\"priority\" must be a whole number";
    case SOURCE:
    case UNTESTED:
        return NULL;
    default:
        return "an entry with \"words\" has no such key";
    }
}

const char *phrase_rule_of(const struct entry *entry, struct phrase_rule *rule, size_t *line)
{
    *rule = (struct phrase_rule){.entry = entry};
    FOR_EACH (field, &entry->fields) {
        const char *problem = take_field(rule, field);
        *line = field->line;
        if (problem)
            return problem;
    }
    *line = entry->line;
    bool is_whole = rule->phrase.kind >= PHRASE_LINK || (rule->phrase.kind && rule->phrase.name && rule->phrase.said);
    return is_whole ? NULL : "an entry with \"words\" needs \"means\", \"name\" and \"called\"";
}

/* A site's, then by priority, and then as they were read. */
static int likeliest_first(const void *a, const void *b)
{
    const struct phrase_rule *first = a, *second = b;
    if (first->entry->layer != second->entry->layer)
        return compare_u64(second->entry->layer, first->entry->layer);
    if (first->priority != second->priority)
        return first->priority > second->priority ? -1 : 1;
    return (first->entry > second->entry) - (first->entry < second->entry);
}

struct phrases phrases_read(const char *prefix)
{
    struct phrases phrases = {.is_read = true, .entries = entries_read(prefix, PHRASE_KEY)};
    FOR_EACH (entry, &phrases.entries.list) {
        struct phrase_rule rule;
        size_t line = 0;
        if (!phrase_rule_of(entry, &rule, &line))
            vector_push(&phrases.rules, rule);
    }
    vector_sort(&phrases.rules, likeliest_first);
    return phrases;
}

void phrases_free(struct phrases *phrases)
{
    vector_free(&phrases->rules);
    entries_free(&phrases->entries);
    phrases->is_read = false;
}
