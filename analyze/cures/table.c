#include "cures/table.h"

#include "base/intern.h"
#include "cures/family.h"
#include "memtrace/notice.h"
#include "memtrace/phrases.h"

_Static_assert(FINDING_COUNT <= 64, "a rule has one bit for each finding");

static struct cure_table *the_table;

size_t figure_at(const char *text, enum figure *figure)
{
    static const char *const names[FIGURE_UNKNOWN] = {
        "limit",           "mem",           "held",    "budget", "budget_mib", "budget_each",
        "budget_each_mib", "most_each_mib", "workers", "fit"};
    size_t length = *text == '{' ? strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_") : 0;
    if (!length || text[length + 1] != '}')
        return 0;
    *figure = (enum figure)entry_word_index(intern_span(text + 1, length), names, FIGURE_UNKNOWN);
    return length + 2;
}

/* The findings that ask the table. An entry for another would never be used. */
static bool takes_cure(enum finding_id id)
{
    static const bool takes[FINDING_COUNT] = {
        [FINDING_TOO_BIG] = true,           [FINDING_MULTIPLIED] = true,    [FINDING_STEADY_GROWTH] = true,
        [FINDING_UNCLEAR_GROWTH] = true,    [FINDING_TABLE_COPIES] = true,  [FINDING_POOL_RETENTION] = true,
        [FINDING_MANY_WORKERS] = true,      [FINDING_COPY_ON_WRITE] = true, [FINDING_SHARED_MEMORY] = true,
        [FINDING_PINNED_MEMORY] = true,     [FINDING_HEAP_FULL] = true,     [FINDING_OWN_LIMIT] = true,
        [FINDING_REPORTED_SHORTAGE] = true, [FINDING_GPU_MEMORY] = true};
    return takes[id];
}

/* Each of these returns what is wrong, or NULL. */

static const char *take_mechanisms(struct rule *rule, const struct entry_field *field)
{
    FOR_EACH (name, &field->texts) {
        enum finding_id id = 0;
        while (id < FINDING_COUNT && strcasecmp(*name, finding_name(id)) != 0)
            id++;
        if (id == FINDING_COUNT)
            return intern_format("there is no finding \"%s\"; several go in brackets, as in [too-big, steady-growth]",
                                 *name);
        if (!takes_cure(id))
            return intern_format("the finding %s has a fixed remedy, and takes none from the table", *name);
        rule->mechanisms |= UINT64_C(1) << id;
    }
    return NULL;
}

static const char *take_cure(struct rule *rule, const struct entry_field *field)
{
    if (field->texts.count > 1)
        return "an entry has one cure";
    rule->cure = field->texts.items[0];
    for (const char *at = rule->cure; *at; at++) {
        enum figure figure = FIGURE_LIMIT;
        size_t length = figure_at(at, &figure);
        if (figure == FIGURE_UNKNOWN)
            return intern_format("there is no figure %s", intern_span(at, length));
    }
    return NULL;
}

static const char *take_field(struct rule *rule, const struct entry_field *field)
{
    static const char *const aspects[ASPECT_COUNT] = {"frame",   "line",    "near",    "program",
                                                      "command", "starter", "setting", "fact"};
    static const char *const traits[TRAIT_COUNT] = {"", "step", "loop", "cache", "garbage"};
    enum key { KEY_FOR, KEY_CURE, KEY_IS, KEY_PRIORITY, KEY_SOURCE, KEY_UNTESTED, KEY_COUNT };
    static const char *const keys[KEY_COUNT] = {"for", "cure", "is", "priority", "source", "untested"};
    const char *key = field->key, *text = field->texts.items[0];
    switch ((enum key)entry_word_index(key, keys, KEY_COUNT)) {
    case KEY_FOR:
        return take_mechanisms(rule, field);
    case KEY_CURE:
        return take_cure(rule, field);
    case KEY_IS:
        rule->trait = (enum trait)entry_word_index(text, traits, TRAIT_COUNT);
        return rule->trait == TRAIT_COUNT ? "\"is\" must be step, loop, cache or garbage" : NULL;
    case KEY_PRIORITY:
        return entry_number(text, &rule->priority) ? NULL : "\"priority\" must be a whole number";
    case KEY_SOURCE:
    case KEY_UNTESTED:
        return NULL;
    default:
        break;
    }
    bool is_negated = strncasecmp(key, "not-", strlen("not-")) == 0;
    const char *name = is_negated || strncasecmp(key, "and-", strlen("and-")) == 0 ? key + strlen("and-") : key;
    struct condition condition = {(enum aspect)entry_word_index(name, aspects, ASPECT_COUNT), is_negated, field};
    vector_push(&rule->conditions, condition);
    if (condition.aspect >= ASPECT_PROGRAM && condition.aspect <= ASPECT_STARTER && command_problem(field))
        return command_problem(field);
    return condition.aspect == ASPECT_COUNT ? intern_format("there is no key \"%s\"", key) : NULL;
}

static const char *check_whole(const struct rule *rule)
{
    if (rule->trait >= TRAIT_CACHE)
        return rule->conditions.count && !rule->cure ? NULL : "an entry with \"is\" has a condition, and no cure";
    if (rule->trait)
        return rule->conditions.count == 1 && entry_field(rule->entry, "frame") && !rule->cure
                   ? NULL
                   : "a step or a loop has a \"frame\", and no other condition and no cure";
    return rule->cure && rule->mechanisms ? NULL : "an entry needs both \"for\" and \"cure\"";
}

static const char *rule_of(const struct entry *entry, struct rule *rule, size_t *line)
{
    *rule = (struct rule){.entry = entry};
    FOR_EACH (field, &entry->fields) {
        const char *problem = take_field(rule, field);
        *line = field->line;
        if (problem)
            return problem;
    }
    *line = entry->line;
    return check_whole(rule);
}

/* Phrases are the recorder's to use, and only checked here. */
static void add_entry(struct cure_table *table, const struct entry *entry)
{
    const char *problem = NULL;
    size_t line = 0;
    if (entry_field(entry, PHRASE_KEY)) {
        problem = phrase_rule_of(entry, &(struct phrase_rule){0}, &line);
    } else if (entry_field(entry, FLAG_KEY)) {
        struct flag_rule flag;
        problem = flag_rule_of(entry, &flag, &line);
        if (!problem)
            vector_push(&table->flags, flag);
    } else {
        struct rule rule;
        problem = rule_of(entry, &rule, &line);
        if (problem)
            vector_free(&rule.conditions);
        else
            vector_push(&table->rules, rule);
    }
    if (problem)
        vector_push(&table->entries.problems, format_text("%s:%zu: %s", entry->path, line, problem));
}

const struct cure_table *cure_table(void)
{
    if (the_table)
        return the_table;
    the_table = allocate_zeroed(1, sizeof *the_table);
    char *prefix = installation_prefix(1);
    the_table->entries = entries_read(prefix, NULL);
    free(prefix);
    FOR_EACH (entry, &the_table->entries.list)
        add_entry(the_table, entry);
    return the_table;
}

void cure_table_release(void)
{
    if (!the_table)
        return;
    FOR_EACH (rule, &the_table->rules)
        vector_free(&rule->conditions);
    vector_free(&the_table->rules);
    vector_free(&the_table->flags);
    entries_free(&the_table->entries);
    free(the_table);
    the_table = NULL;
}
