#include "run/heap_flags.h"

#include <inttypes.h>

#include "base/intern.h"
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

/* What follows the option in this word, or NULL. A letter may follow some that take no value, as in `sort -nS`. */
static const char *after_option(const char *word, const char *option)
{
    if (starts_with(word, option))
        return word + strlen(option);
    const char *letter = word[0] == '-' && strlen(option) == 2 ? word + 1 + strspn(word + 1, "bdfghiMnNrRsuVz") : "";
    return *letter == option[1] ? letter + 1 : NULL;
}

/* The last value of an option, whether it is attached or the next word; or NULL. */
static const char *value_of(const word_list *words, const char *option)
{
    const char *value = NULL;
    for (size_t i = 1; i < words->count; i++) {
        const char *rest = after_option(words->items[i], option);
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

/* Where a program takes options from, the strongest first. A variable of NULL is the command line. */
static const struct source {
    const char *program, *variable;
} sources[] = {
    {"java", "_JAVA_OPTIONS"}, {NULL, NULL}, {"java", "JDK_JAVA_OPTIONS"}, {"java", "JAVA_TOOL_OPTIONS"},
    {"node", "NODE_OPTIONS"},
};

/* As a command line, or NULL. */
static const char *options_from(const struct process *process, const struct source *source)
{
    if (!source->variable)
        return process->command;
    const char *options = process_runs(process, source->program) ? process_setting(process, source->variable) : NULL;
    return options ? intern_format("%s %s", source->program, options) : NULL;
}

static struct heap_flag flag_in(const char *program, const char *command, uint64_t node_bytes)
{
    static const struct {
        const char *program, *option;
        uint64_t bare_unit;
    } known[] = {
        {"java", "-Xmx", 1},
        {"java", "-XX:MaxHeapSize", 1},
        {"sort", "-S", KIB},
        {"sort", "--buffer-size", KIB},
        {"samtools", "-m", 1},
        {"node", "--max-old-space-size", MIB},
        {"node", "--max_old_space_size", MIB},
        {"julia", "--heap-size-hint", 1},
    };
    struct heap_flag flag = {0};
    for (size_t i = 0; i < LENGTH_OF(known) && !flag.bytes; i++) {
        if (strcmp(program, known[i].program) != 0)
            continue;
        word_list words = split(command);
        const char *value = value_of(&words, known[i].option), *threads = NULL;
        if (strcmp(program, "samtools") == 0) {
            threads = value_of(&words, "-@") ? value_of(&words, "-@") : value_of(&words, "--threads");
            value = words.count < 2 || strcmp(words.items[1], "sort") != 0 ? NULL : value ? value : "768M";
        }
        const char *link = strcmp(known[i].option, "-Xmx") == 0 ? "" : strlen(known[i].option) > 2 ? "=" : " ";
        if (value)
            flag = (struct heap_flag){intern_format("%s%s%s", known[i].option, link, value),
                                      intern_format("%s%s", known[i].option, link),
                                      bytes_of(value, known[i].bare_unit, node_bytes),
                                      clamp_u64(threads ? strtoull(threads, NULL, 10) : 1, 1, MOST_THREADS),
                                      .takes_bare_mib = known[i].bare_unit == MIB};
        vector_free(&words);
    }
    return flag;
}

struct heap_flag heap_flag_of(const struct process *process, uint64_t node_bytes)
{
    const char *program = process_program(process);
    struct heap_flag flag = {0};
    for (size_t i = 0; i < LENGTH_OF(sources) && !flag.text; i++) {
        const char *options = options_from(process, &sources[i]);
        flag = options ? flag_in(program, options, node_bytes) : flag;
        flag.variable = flag.text ? sources[i].variable : NULL;
    }
    flag.overridden = flag.variable ? flag_in(program, process->command, node_bytes).text : NULL;
    return flag;
}

const char *heap_flag_place(const struct heap_flag *flag)
{
    return flag->variable ? intern_format(" in %s", flag->variable) : "";
}

const char *heap_java_percentage(const struct process *process)
{
    if (!process_runs(process, "java") || heap_flag_of(process, 0).text)
        return NULL;
    const char *value = NULL;
    for (size_t i = 0; i < LENGTH_OF(sources) && !value; i++) {
        const char *options = options_from(process, &sources[i]);
        word_list words = split(options ? options : "");
        value = value_of(&words, "-XX:MaxRAMPercentage");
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
    return process_runs(process, "java") ? intern_format("-Xmx%s", format_mem_option(bytes).text)
                                         : intern_format("--max-old-space-size=%" PRIu64, bytes / MIB);
}

const char *heap_default_flag(const struct process *process)
{
    return process_runs(process, "java") ? "-Xmx" : process_runs(process, "sort") ? "-S " : NULL;
}
