#include "recorder/context/settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "memtrace/containers.h"
#include "recorder/linux/procfs.h"

enum { LONGEST_VALUE_BYTES = 256, MAX_SETTINGS = 64 }; /* no real setting or job comes near these */

/* As fnmatch takes them. */
static const char *const plain_variables[] = {
    "MALLOC_*",
    "_RJEM_MALLOC_CONF",
    "JE_ARROW_MALLOC_CONF",
    "MIMALLOC_*",
    "TCMALLOC_*",
    "PYTHONMALLOC",
    "ARROW_DEFAULT_MEMORY_POOL",
    "PYTORCH_*ALLOC_CONF",
    "*OMP_STACKSIZE",
    "KMP_STACKSIZE",
    "*_NUM_THREADS",
    "*_MAX_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "GDAL_CACHEMAX",
    "GOMEMLIMIT",
    "GOGC",
    "GOMAXPROCS",
    "R_MAX_VSIZE",
    "JULIA_HEAP_SIZE_HINT",
    "DASK_DISTRIBUTED__WORKER__MEMORY__*",
    SETTING_IMAGE,
};

/* These hold options of all kinds, passwords among them, so only their memory flags are kept. */
static const char *const option_variables[] = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
                                               "NODE_OPTIONS"};
static const char *const memory_flags[] = {
    "-Xm[xsn][0-9]*",
    "-Xss[0-9]*",
    "-XX:MaxHeapSize=[0-9]*",
    "-XX:MaxDirectMemorySize=[0-9]*",
    "-XX:MaxMetaspaceSize=[0-9]*",
    "-XX:MaxRAM=[0-9]*",
    "-XX:MaxRAMPercentage=[0-9]*",
    "-XX:[+-]UseContainerSupport",
    "--max[-_]old[-_]space[-_]size=[0-9]*",
    "--max[-_]semi[-_]space[-_]size=[0-9]*",
};

struct setting_list {
    struct setting_record items[MAX_SETTINGS];
    size_t count;
};

static bool is_listed(const char *name, const char *const *patterns, size_t count)
{
    /* This runs for every variable of every program, and few names pass the first test. */
    for (size_t i = 0; i < count; i++)
        if ((patterns[i][0] == '*' ? ends_with(name, patterns[i] + 1)
                                   : patterns[i][0] == name[0] && fnmatch(patterns[i], name, 0) == 0))
            return true;
    return false;
}

void settings_keep_memory_flags(char *options)
{
    char *out = options;
    for (char *rest = options, *word; (word = strsep(&rest, " \t\n\"'"));) {
        if (!is_listed(word, memory_flags, LENGTH_OF(memory_flags)))
            continue;
        if (out > options)
            *out++ = ' ';
        size_t length = strlen(word);
        out = (char *)memmove(out, word, length) + length;
    }
    *out = '\0';
}

static void add(struct setting_list *list, const char *name, const char *value)
{
    if (*value && strlen(name) + strlen(value) <= LONGEST_VALUE_BYTES && list->count < MAX_SETTINGS)
        list->items[list->count++] = (struct setting_record){.name = name, .value = value};
}

static void add_variables(struct setting_list *list, struct file_text *environment)
{
    for (char *name = environment->text, *next; name < environment->text + environment->length; name = next) {
        next = name + strlen(name) + 1;
        char *value = strchr(name, '=');
        if (!value)
            continue;
        *value++ = '\0';
        bool has_options = is_listed(name, option_variables, LENGTH_OF(option_variables));
        if (has_options)
            settings_keep_memory_flags(value);
        if (has_options || is_listed(name, plain_variables, LENGTH_OF(plain_variables)))
            add(list, name, value);
    }
}

uint64_t settings_write(struct trace *trace, uint32_t process, pid_t pid, uint64_t inherited_hash)
{
    struct setting_list list = {0};
    struct file_text environment;
    struct rlimit stack;
    char stack_text[32] = "unlimited", map_count[32];
    file_text_read_process(&environment, pid, "environ");
    uint64_t hash = inherited_hash;
    if (environment.length && prlimit(pid, RLIMIT_STACK, NULL, &stack) == 0) {
        if (stack.rlim_cur != RLIM_INFINITY)
            snprintf(stack_text, sizeof stack_text, "%" PRIu64, (uint64_t)stack.rlim_cur);
        add(&list, SETTING_STACK_LIMIT, stack_text);
        add_variables(&list, &environment);
        hash = 0; /* a sum, as shells pass variables on in another order */
        for (size_t i = 0; i < list.count; i++)
            hash += hash_text(hash_text(0, list.items[i].name), list.items[i].value);
    }
    if (hash != inherited_hash) {
        read_file_at(AT_FDCWD, "/proc/sys/vm/max_map_count", map_count, sizeof map_count);
        map_count[strcspn(map_count, "\n")] = '\0';
        add(&list, SETTING_MAP_COUNT, map_count);
        for (size_t i = 0; i < list.count; i++) {
            list.items[i].process = process;
            trace_write(trace, RECORD_SETTING, &list.items[i]);
        }
    }
    file_text_free(&environment);
    return hash;
}
