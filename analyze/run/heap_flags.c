#include "run/heap_flags.h"

#include <fnmatch.h>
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

enum { ROUNDING_PERCENT = 13 }; /* a JVM rounds its heap up to whole regions, and may keep a part for itself */

typedef VECTOR(const char *) word_list;

static word_list split(const char *command)
{
    word_list words = {0};
    for (const char *word; (word = command_next_word(&command));)
        vector_push(&words, word);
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

static bool is_java(const struct process *process)
{
    return process->runs_jvm || process_runs(process, "java");
}

/* NULL if the table has no flag for it. A JVM may have any name, or be a part of another program. */
static const struct flag_rule *rule_for(const struct process *process)
{
    const struct flag_rule *found = NULL;
    FOR_EACH (rule, &cure_table()->flags)
        FOR_EACH (pattern, &rule->programs->texts)
            if (process->runs_jvm ? fnmatch(*pattern, "java ", FNM_EXTMATCH) == 0 : command_matches(process, *pattern))
                found = rule;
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

static bool takes_value(const struct flag_rule *rule, const char *word)
{
    FOR_EACH (option, &rule->valued_options->texts)
        if (strcmp(*option, word) == 0)
            return true;
    return false;
}

/* A runtime passes on what follows its class, jar or script. */
static word_list own_options(const struct flag_rule *rule, const struct process *process)
{
    word_list words = split(process->runs_jvm && !process_runs(process, "java") ? "java" : process->command);
    size_t end = 1;
    while (rule->valued_options && end < words.count && *words.items[end] && strchr("-@+", *words.items[end]) &&
           strcmp(words.items[end], "--") != 0)
        end += 1U + takes_value(rule, words.items[end]);
    words.count = rule->valued_options ? min_u64(end, words.count) : words.count;
    return words;
}

/* The first word is the program's or the variable's name. */
static word_list options_in(const struct flag_rule *rule, const struct process *process, const char *variable)
{
    const char *options = variable ? process_setting(process, variable) : NULL;
    return variable ? split(options ? intern_format("%s %s", variable, options) : "") : own_options(rule, process);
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

/* Frees the words. */
static struct heap_flag flag_in(const struct flag_rule *rule, word_list words, uint64_t node_bytes)
{
    struct heap_flag flag = {0};
    FOR_EACH (text, &rule->spellings->texts) {
        const char *value = flag.bytes ? NULL : value_of(&words, flag_form_of(*text), rule->switches);
        flag = value ? flag_with(rule, *text, value, node_bytes) : flag;
    }
    const char *initial = rule->initial ? value_of(&words, flag_form_of(rule->initial), rule->switches) : NULL;
    flag.initial_name = initial ? flag_form_of(rule->initial).prefix : NULL;
    flag.initial_bytes = initial ? bytes_of(initial, rule->bare_unit, node_bytes) : 0;
    vector_free(&words);
    return flag;
}

/* Takes in a flag from a weaker place. */
static void add_weaker(struct heap_flag *flag, struct heap_flag weaker, const char *variable)
{
    struct heap_flag stronger = *flag;
    if (!stronger.text) {
        *flag = weaker;
        flag->variable = weaker.text ? variable : NULL;
    } else if (weaker.text && !stronger.overridden && weaker.bytes != stronger.bytes) {
        flag->overridden = variable ? intern_format("%s in %s", weaker.text, variable)
                                    : intern_format("the command's %s", weaker.text);
        flag->overridden_bytes = weaker.bytes;
    }
    flag->initial_name = stronger.initial_name ? stronger.initial_name : weaker.initial_name;
    flag->initial_bytes = stronger.initial_name ? stronger.initial_bytes : weaker.initial_bytes;
}

static word_list flags_of_jvm(const struct process *process)
{
    return split(intern_format("java %s", process->heap.most_bytes ? process->heap.flags : ""));
}

static bool is_in_force(uint64_t bytes, const struct process *process)
{
    return distance(bytes, process->heap.most_bytes) <= percent_of(bytes, ROUNDING_PERCENT);
}

/* The JVM says which flags it took, but not from where. One that is in no place in sight came by another way. */
static struct heap_flag hold_against_jvm(const struct flag_rule *rule, const struct process *process,
                                         struct heap_flag seen)
{
    struct heap_flag taken = flag_in(rule, flags_of_jvm(process), 0), flag = {0};
    if (seen.text && is_in_force(seen.bytes, process)) {
        add_weaker(&seen, (struct heap_flag){.initial_name = taken.initial_name, .initial_bytes = taken.initial_bytes},
                   NULL);
        return seen;
    }
    if (!is_in_force(taken.bytes, process) && !seen.text)
        return seen;
    if (!is_in_force(taken.bytes, process)) /* it keeps only the first thousand letters of its arguments */
        taken = flag_with(rule, rule->spellings->texts.items[0], format_mem_option(process->heap.most_bytes).text, 0);
    add_weaker(&flag, taken, process_runs(process, "java") ? "a file of options" : "the program's options for its JVM");
    add_weaker(&flag, seen, seen.variable);
    return flag;
}

struct heap_flag heap_flag_of(const struct process *process, uint64_t node_bytes)
{
    const struct flag_rule *rule = rule_for(process);
    struct heap_flag flag = {0};
    if (!rule)
        return flag;
    for (size_t i = 0; i < place_count(rule); i++)
        add_weaker(&flag, flag_in(rule, options_in(rule, process, variable_at(rule, i)), node_bytes),
                   variable_at(rule, i));
    if (process->heap.most_bytes)
        flag = hold_against_jvm(rule, process, flag);
    if (!flag.text) {
        struct heap_flag told = flag;
        flag = flag_with(rule, rule->spellings->texts.items[0], rule->default_value, node_bytes);
        flag.is_default = true;
        flag.follows_node = rule->defaults_to_node;
        flag.initial_name = told.initial_name;
        flag.initial_bytes = told.initial_bytes;
    }
    const char *anywhere = flag_in(rule, split(process->command), node_bytes).text;
    flag.stray = anywhere != flag_in(rule, own_options(rule, process), node_bytes).text && anywhere != flag.text
                     ? anywhere
                     : NULL;
    word_list words = own_options(rule, process);
    flag.copies = copies_in(rule, &words);
    vector_free(&words);
    return flag;
}

static const char *with_size(const char *name, uint64_t number_unit, uint64_t bytes)
{
    return number_unit ? intern_format("%s%" PRIu64, name, bytes / number_unit)
                       : intern_format("%s%s", name, format_mem_option(bytes / MIB * MIB).text);
}

const char *heap_flag_set_to(const struct heap_flag *flag, uint64_t bytes)
{
    if (!flag->name || bytes < max_u64(flag->number_unit, MIB))
        return NULL;
    const char *text = with_size(flag->name, flag->number_unit, bytes);
    return flag->initial_bytes > bytes
               ? intern_format("%s %s", with_size(flag->initial_name, flag->number_unit, bytes), text)
               : text;
}

const char *heap_flag_place(const struct heap_flag *flag)
{
    return flag->variable ? intern_format(" in %s", flag->variable) : "";
}

const char *heap_flag_rivals(const struct heap_flag *flag)
{
    return intern_format(
        "%s%s", flag->overridden ? intern_format(", which overrides %s", flag->overridden) : "",
        flag->stray ? intern_format(" (%s stands among the program's arguments, where it has no effect)", flag->stray)
                    : "");
}

const char *heap_java_percentage(const struct process *process)
{
    const struct flag_rule *rule = rule_for(process);
    if (!rule || !is_java(process) || heap_flag_of(process, 0).text)
        return NULL;
    const char *value = NULL;
    for (size_t i = 0; i <= place_count(rule) && !value; i++) {
        word_list words = i ? options_in(rule, process, variable_at(rule, i - 1)) : flags_of_jvm(process);
        value = value_of(&words, (struct flag_form){.option = "-XX:MaxRAMPercentage"}, "");
        vector_free(&words);
    }
    return value;
}

/* Of the memory that it sees; 0 if a flag sets its heap, and for other programs. */
static uint64_t default_percent(const struct process *process)
{
    const char *percentage = heap_java_percentage(process);
    if (percentage)
        return clamp_u64(strtoull(percentage, NULL, 10), 1, 100);
    uint64_t percent = is_java(process)                ? JAVA_DEFAULT_PERCENT
                       : process_runs(process, "node") ? NODE_DEFAULT_PERCENT
                                                       : 0;
    return percent && !heap_flag_of(process, 0).text ? percent : 0;
}

uint64_t heap_visible_limit_bytes(const struct facts *facts)
{
    return facts->cgroup.limit_bytes ? facts->cgroup.limit_bytes : facts->header.node_ram_bytes;
}

bool heap_follows_node(const struct process *process, const struct facts *facts)
{
    return !process->heap.most_bytes ||
           is_in_force(percent_of(facts->header.node_ram_bytes, default_percent(process)), process);
}

/* Node reads only its own cgroup, and Slurm's limit is on an ancestor. Whether a JVM saw it shows in its heap. */
static bool sees_limit(const struct process *process, const struct facts *facts)
{
    if (!is_java(process))
        return !process->is_below_limit;
    return !process->heap.most_bytes || !facts->cgroup.limit_bytes ||
           (process->heap.most_bytes <= facts->cgroup.limit_bytes && !heap_follows_node(process, facts));
}

uint64_t heap_percent_of_limit(const struct process *process, const struct facts *facts)
{
    return sees_limit(process, facts) ? default_percent(process) : 0;
}

uint64_t heap_most_bytes(const struct process *process, const struct facts *facts)
{
    uint64_t percent = default_percent(process),
             seen_bytes = sees_limit(process, facts) ? heap_visible_limit_bytes(facts) : facts->header.node_ram_bytes;
    if (!percent)
        return is_java(process) || process_runs(process, "node") ? heap_flag_of(process, 0).bytes : 0;
    if (process->heap.most_bytes)
        return process->heap.most_bytes;
    uint64_t bytes = scale(seen_bytes, percent, 100);
    bytes = is_java(process) ? max_u64(bytes, min_u64(seen_bytes / 2, JAVA_LEAST_BYTES))
                             : clamp_u64(bytes, NODE_LEAST_BYTES,
                                         seen_bytes >= NODE_LARGE_LIMIT_BYTES ? 2 * NODE_MOST_BYTES : NODE_MOST_BYTES);
    /* One that grew well beyond its default was set in another way, such as in a file of options. */
    return excess(process->peak_bytes, bytes) <= percent_of(bytes, BESIDE_HEAP_PERCENT) + BESIDE_HEAP_BYTES ? bytes : 0;
}

const char *heap_flag_for(const struct process *process, uint64_t bytes)
{
    struct heap_flag flag = heap_flag_of(process, 0);
    const char *text = heap_flag_set_to(&flag, bytes);
    return text ? text : intern_format("a heap of %s", SIZE(bytes));
}
