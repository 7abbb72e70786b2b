/* They are one interned text, which processes share: each setting is a newline, its name, `=` and its value. */
#include "trace/settings.h"

#include "base/intern.h"

enum { MOST_TEXT_BYTES = 32768 }; /* twice what the recorder writes for a process */

const char *process_setting(const struct process *process, const char *name)
{
    const char *key = intern_format("\n%s=", name), *found = process->settings ? strstr(process->settings, key) : NULL;
    return found ? intern_span(found + strlen(key), strcspn(found + strlen(key), "\n")) : NULL;
}

uint64_t process_setting_number(const struct process *process, const char *name)
{
    const char *value = process_setting(process, name);
    return value ? strtoull(value, NULL, 10) : 0;
}

void process_add_setting(struct process *process, const struct setting_record *setting)
{
    const char *earlier = process->has_own_settings ? process->settings : "";
    if (strlen(earlier) > MOST_TEXT_BYTES || strpbrk(setting->name, "\n=") || strchr(setting->value, '\n'))
        return;
    process->settings = intern_format("%s\n%s=%s", earlier, setting->name, setting->value);
    process->has_own_settings = true;
}
