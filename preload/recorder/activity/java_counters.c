#include "recorder/activity/java_counters.h"

#define MAGIC "\xca\xfe\xc0\xc0"

enum { LAYOUT_VERSION = 2, GENERATIONS = 2 };

struct prologue {
    char magic[4];
    uint8_t is_little_endian, major_version, minor_version, is_accessible;
    uint32_t used_bytes, overflow_bytes;
    uint64_t changed_ticks;
    uint32_t first_entry, entry_count;
};

struct entry {
    uint32_t length, name_offset, item_count;
    char type, flags, unit, variability;
    uint32_t data_offset;
};

struct gathering {
    struct java_counters *counters;
    uint64_t most_bytes[GENERATIONS];
    bool has_fixed_generations, has_started;
};

/* Takes a digit and a full stop off a name that starts with the prefix. Else gives NULL. */
static const char *after_index(const char *name, const char *prefix, unsigned count, unsigned *index)
{
    const char *digit = name + strlen(prefix);
    if (!starts_with(name, prefix) || (*index = (unsigned)(*digit - '0')) >= count || digit[1] != '.')
        return NULL;
    return digit + 2;
}

static void take_text(struct gathering *gathering, const char *name, const char *text)
{
    if (strcmp(name, "java.rt.vmArgs") == 0)
        gathering->counters->arguments = text;
    else if (strcmp(name, "sun.gc.policy.name") == 0) /* as "Copy:MSC"; in the others, each may take the whole heap */
        gathering->has_fixed_generations = strchr(text, ':');
    else if (strcmp(name, "sun.gc.collector.1.name") == 0)
        gathering->counters->has_full_collector =
            strstr(text, "full") || starts_with(text, "PS") || strcmp(text, "MSC") == 0;
}

static void take_number(struct gathering *gathering, const char *name, uint64_t value)
{
    struct java_counters *counters = gathering->counters;
    unsigned index = 0;
    const char *rest = after_index(name, "sun.gc.generation.", GENERATIONS, &index);
    if (rest && strcmp(rest, "maxCapacity") == 0)
        gathering->most_bytes[index] = value;
    else if (rest && ends_with(rest, ".used") && (index || !starts_with(rest, "space.0.")))
        counters->old_bytes += value;
    rest = after_index(name, "sun.gc.collector.", JAVA_COLLECTORS, &index);
    if (rest && strcmp(rest, "invocations") == 0)
        counters->collectors[index].count = value;
    else if (rest && strcmp(rest, "lastEntryTime") == 0)
        counters->collectors[index].entry_ticks = value;
    else if (rest && strcmp(rest, "lastExitTime") == 0)
        counters->collectors[index].exit_ticks = value;
    gathering->has_started |= value && strcmp(name, "sun.rt.vmInitDoneTime") == 0;
}

static const char *text_at(const char *entry, size_t length, size_t offset)
{
    return offset < length && memchr(entry + offset, '\0', length - offset) ? entry + offset : NULL;
}

bool java_counters_parse(const char *file, size_t size, struct java_counters *counters)
{
    struct prologue prologue = {0};
    struct gathering gathering = {.counters = counters};
    *counters = (struct java_counters){0};
    memcpy(&prologue, file, min_u64(size, sizeof prologue));
    if (memcmp(prologue.magic, MAGIC, sizeof prologue.magic) != 0 || prologue.major_version != LAYOUT_VERSION ||
        !prologue.is_accessible)
        return false;
    struct entry entry;
    for (size_t at = prologue.first_entry; prologue.entry_count-- && at + sizeof entry <= size; at += entry.length) {
        memcpy(&entry, file + at, sizeof entry);
        if (entry.length < sizeof entry || entry.length > size - at)
            return false;
        const char *name = text_at(file + at, entry.length, entry.name_offset),
                   *text = entry.type == 'B' ? text_at(file + at, entry.length, entry.data_offset) : NULL;
        uint64_t value;
        if (name && text)
            take_text(&gathering, name, text);
        else if (name && entry.type == 'J' && entry.data_offset + sizeof value <= entry.length)
            take_number(&gathering, name, *(uint64_t *)memcpy(&value, file + at + entry.data_offset, sizeof value));
    }
    const uint64_t *most_bytes = gathering.most_bytes;
    counters->most_bytes =
        gathering.has_fixed_generations ? most_bytes[0] + most_bytes[1] : max_u64(most_bytes[0], most_bytes[1]);
    return gathering.has_started && counters->arguments && counters->most_bytes;
}
