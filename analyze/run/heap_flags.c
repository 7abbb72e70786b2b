#include "run/heap_flags.h"

#include <inttypes.h>

#include "base/intern.h"
#include "cures/family.h"
#include "cures/table.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "trace/settings.h"

/* How OpenJDK and V8 size a heap when they are told nothing. */
#define JAVA_LEAST_BYTES (126 * MIB)
#define NODE_LEAST_BYTES (256 * MIB)
#define NODE_MOST_BYTES (2 * GIB)
#define NODE_LARGE_LIMIT_BYTES (15 * GIB) /* from here on, the most is doubled */
#define BESIDE_HEAP_BYTES (256 * MIB) /* a runtime's code, threads and tables, with BESIDE_HEAP_PERCENT of the heap */

enum { JAVA_DEFAULT_PERCENT = 25, NODE_DEFAULT_PERCENT = 50, BESIDE_HEAP_PERCENT = 25, MOST_THREADS = 4096 };

typedef VECTOR(const char *) word_list;

static word_list split(const char *command)
{
    word_list words = {0};
    for (command += strspn(command, " '"); *command; command += strspn(command, " '")) {
        size_t length = strcspn(command, " '");
        vector_push(&words, intern_span(command, length));
        command += length;
    }
    return words;
}

/* The value in this word, which is empty if it is the next word; or NULL. */
static const char *after_option(const char *word, const struct flag_form *spelling, const char *switches)
{
    const char *option = spelling->option;
    bool is_letter = strlen(option) == 2 && *option == '-';
    if (is_letter && *word == '-') {
        const char *letter = word[1] == option[1] ? word + 1 : word + 1 + strspn(word + 1, switches);
        return *letter == option[1] ? letter + 1 : NULL;
    }
    const char *rest = starts_with(word, option) ? word + strlen(option) : NULL;
    return rest && (!*rest || *rest == '=' || spelling->prefix == option) ? rest : NULL;
}

/* The last value of an option, whether it is attached or the next word; or NULL. */
static const char *value_of(const word_list *words, struct flag_form spelling, const char *switches)
{
    const char *value = NULL;
    for (size_t i = 1; i < words->count; i++) {
        const char *rest = after_option(words->items[i], &spelling, switches);
        if (rest && (*rest || i + 1 < words->count))
            value = *rest ? rest + (*rest == '=') : words->items[i + 1];
    }
    return value;
}

static uint64_t bytes_of(const char *value, uint64_t bare_unit, uint64_t node_bytes)
{
    uint64_t bytes = 0;
    if (ends_with(value, "%"))
        return scale(node_bytes, strtoull(value, NULL, 10), 100);
    return parse_size(value, bare_unit, &bytes) ? bytes : 0;
}

/* NULL if the table has no flag for it. */
static const struct flag_rule *rule_for(const struct process *process)
{
    const struct flag_rule *found = NULL;
    FOR_EACH (rule, &cure_table()->flags)
        FOR_EACH (pattern, &rule->programs->texts)
            found = command_matches(process, *pattern) ? rule : found;
    return found;
}

static size_t place_count(const struct flag_rule *rule)
{
    return rule->places ? rule->places->texts.count : 1;
}

/* NULL for the command line. */
static const char *variable_at(const struct flag_rule *rule, size_t place)
{
    const char *name = rule->places ? rule->places->texts.items[place] : FLAG_FROM_COMMAND;
    return strcmp(name, FLAG_FROM_COMMAND) == 0 ? NULL : intern_text(name);
}

/* The first word is the program's or the variable's name. */
static word_list options_in(const struct process *process, const char *variable)
{
    const char *options = variable ? process_setting(process, variable) : NULL;
    return split(!variable ? process->command : options ? intern_format("%s %s", variable, options) : "");
}

static uint64_t copies_in(const struct flag_rule *rule, const word_list *words)
{
    for (size_t i = 0; rule->times && i < rule->times->texts.count; i++) {
        const char *value = value_of(words, (struct flag_form){.option = rule->times->texts.items[i]}, rule->switches);
        if (value)
            return clamp_u64(strtoull(value, NULL, 10), 1, MOST_THREADS);
    }
    return 1;
}

/* With a value of NULL, it has only a name. */
static struct heap_flag flag_with(const struct flag_rule *rule, const char *text, const char *value,
                                  uint64_t node_bytes)
{
    struct flag_form spelling = flag_form_of(text);
    return (struct heap_flag){.text = value ? intern_format("%s%s", spelling.prefix, value) : NULL,
                              .name = spelling.prefix,
                              .bytes = value ? bytes_of(value, rule->bare_unit, node_bytes) : 0,
                              .copies = 1,
                              .number_unit = spelling.takes_unit ? 0 : rule->bare_unit};
}

static struct heap_flag flag_in(const struct flag_rule *rule, const struct process *process, const char *variable,
                                uint64_t node_bytes)
{
    word_list words = options_in(process, variable);
    struct heap_flag flag = {0};
    FOR_EACH (text, &rule->spellings->texts) {
        const char *value = flag.bytes ? NULL : value_of(&words, flag_form_of(*text), rule->switches);
        flag = value ? flag_with(rule, *text, value, node_bytes) : flag;
    }
    flag.variable = flag.text ? variable : NULL;
    vector_free(&words);
    return flag;
}

struct heap_flag heap_flag_of(const struct process *process, uint64_t node_bytes)
{
    const struct flag_rule *rule = rule_for(process);
    struct heap_flag flag = {0};
    if (!rule)
        return flag;
    for (size_t i = 0; i < place_count(rule) && !flag.text; i++)
        flag = flag_in(rule, process, variable_at(rule, i), node_bytes);
    if (!flag.text) {
        flag = flag_with(rule, rule->spellings->texts.items[0], rule->default_value, node_bytes);
        flag.is_default = true;
        flag.follows_node = rule->defaults_to_node;
    }
    flag.overridden = flag.variable ? flag_in(rule, process, NULL, node_bytes).text : NULL;
    word_list words = options_in(process, NULL);
    flag.copies = copies_in(rule, &words);
    vector_free(&words);
    return flag;
}

const char *heap_flag_set_to(const struct heap_flag *flag, uint64_t bytes)
{
    if (!flag->name || bytes < max_u64(flag->number_unit, MIB))
        return NULL;
    return flag->number_unit ? intern_format("%s%" PRIu64, flag->name, bytes / flag->number_unit)
                             : intern_format("%s%s", flag->name, format_mem_option(bytes / MIB * MIB).text);
}

const char *heap_flag_place(const struct heap_flag *flag)
{
    return flag->variable ? intern_format(" in %s", flag->variable) : "";
}

const char *heap_java_percentage(const struct process *process)
{
    if (!process_runs(process, "java") || heap_flag_of(process, 0).text)
        return NULL;
    const struct flag_rule *rule = rule_for(process);
    const char *value = NULL;
    for (size_t i = 0; rule && i < place_count(rule) && !value; i++) {
        word_list words = options_in(process, variable_at(rule, i));
        value = value_of(&words, (struct flag_form){.option = "-XX:MaxRAMPercentage"}, "");
        vector_free(&words);
    }
    return value;
}

uint64_t heap_percent_of_limit(const struct process *process)
{
    const char *percentage = heap_java_percentage(process);
    if (percentage)
        return clamp_u64(strtoull(percentage, NULL, 10), 1, 100);
    uint64_t percent = process_runs(process, "java")   ? JAVA_DEFAULT_PERCENT
                       : process_runs(process, "node") ? NODE_DEFAULT_PERCENT
                                                       : 0;
    return percent && !heap_flag_of(process, 0).text ? percent : 0;
}

uint64_t heap_visible_limit_bytes(const struct facts *facts)
{
    return facts->cgroup.limit_bytes ? facts->cgroup.limit_bytes : facts->header.node_ram_bytes;
}

uint64_t heap_most_bytes(const struct process *process, const struct facts *facts)
{
    bool is_java = process_runs(process, "java");
    uint64_t percent = heap_percent_of_limit(process), limit_bytes = heap_visible_limit_bytes(facts);
    if (!percent)
        return is_java || process_runs(process, "node") ? heap_flag_of(process, 0).bytes : 0;
    uint64_t bytes = scale(limit_bytes, percent, 100);
    bytes = is_java ? max_u64(bytes, min_u64(limit_bytes / 2, JAVA_LEAST_BYTES))
                    : clamp_u64(bytes, NODE_LEAST_BYTES,
                                limit_bytes >= NODE_LARGE_LIMIT_BYTES ? 2 * NODE_MOST_BYTES : NODE_MOST_BYTES);
    /* One that grew well beyond its default was set in another way, such as in a file of options. */
    return excess(process->peak_bytes, bytes) <= percent_of(bytes, BESIDE_HEAP_PERCENT) + BESIDE_HEAP_BYTES ? bytes : 0;
}

const char *heap_flag_for(const struct process *process, uint64_t bytes)
{
    struct heap_flag flag = heap_flag_of(process, 0);
    const char *text = heap_flag_set_to(&flag, bytes);
    return text ? text : intern_format("a heap of %s", SIZE(bytes));
}
