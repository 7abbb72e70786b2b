#include "cures/flags.h"

#include "base/intern.h"
#include "cures/family.h"
#include "memtrace/units.h"

struct flag_form flag_form_of(const char *text)
{
    const char *value = strchrnul(text, '{');
    size_t length = strcspn(text, " ={");
    bool takes_unit = strcmp(value, "{size}") == 0;
    if (!length || text + length + 1 < value || (!takes_unit && strcmp(value, "{number}") != 0))
        return (struct flag_form){0};
    return (struct flag_form){intern_span(text, length), intern_span(text, (size_t)(value - text)), takes_unit};
}

static const char *take_field(struct flag_rule *rule, const struct entry_field *field)
{
    enum key { FLAG, PROGRAM, UNIT, TIMES, FROM, SWITCHES, DEFAULT, LEAST, VALUED, SOURCE, UNTESTED, KEYS };
    static const char *const keys[KEYS] = {FLAG_KEY,  "program", "unit",           "times",  "from",    "switches",
                                           "default", "initial", "valued-options", "source", "untested"};
    const char *text = field->texts.items[0];
    uint64_t bytes = 0;
    switch ((enum key)entry_word_index(field->key, keys, KEYS)) {
    case FLAG:
        rule->spellings = field;
        FOR_EACH (spelling, &field->texts)
            if (!flag_form_of(*spelling).option)
                return "a flag ends in {size} or {number}, as in \"--memory={size}\"";
        return NULL;
    case PROGRAM:
        rule->programs = field;
        return command_problem(field);
    case UNIT:
        return parse_size(intern_format("1%s", text), 1, &rule->bare_unit) ? NULL : "\"unit\" must be B, K, M or G";
    case TIMES:
        rule->times = field;
        return NULL;
    case FROM:
        rule->places = field;
        return NULL;
    case SWITCHES:
        rule->switches = text;
        return NULL;
    case DEFAULT:
        rule->defaults_to_node = strcasecmp(text, "node") == 0;
        rule->default_value = rule->defaults_to_node ? NULL : text;
        return rule->defaults_to_node || parse_size(text, 1, &bytes) ? NULL : "\"default\" must be a size, or node";
    case LEAST:
        rule->initial = text;
        return flag_form_of(text).option ? NULL : "\"initial\" is a flag, and ends in {size} or {number}";
    case VALUED:
        rule->valued_options = field;
        return NULL;
    case SOURCE:
    case UNTESTED:
        return NULL;
    default:
        return intern_format("an entry with \"flag\" has no key \"%s\"", field->key);
    }
}

const char *flag_rule_of(const struct entry *entry, struct flag_rule *rule, size_t *line)
{
    *rule = (struct flag_rule){.switches = "", .bare_unit = 1};
    FOR_EACH (field, &entry->fields) {
        const char *problem = take_field(rule, field);
        *line = field->line;
        if (problem)
            return problem;
    }
    *line = entry->line;
    return rule->programs ? NULL : "an entry with \"flag\" needs \"program\"";
}
