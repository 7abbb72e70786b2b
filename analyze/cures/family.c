#include "cures/family.h"

#include <fnmatch.h>

#include "base/intern.h"

static bool ran_together(const struct process *first, const struct process *second)
{
    return (!first->has_ended || first->end_us >= second->start_us) &&
           (!second->has_ended || second->end_us >= first->start_us);
}

static const struct process *parent_in(const struct table *by_pid, const struct process *process)
{
    const struct process *const *parent = table_find(by_pid, process->parent_pid + 1);
    return parent && *parent != process && (*parent)->start_us <= process->start_us ? *parent : NULL;
}

/* The family's count if it is not among them. */
static size_t generation_of(const struct family *family, const struct process *process)
{
    size_t generation = 0;
    while (generation < family->count && family->line[generation] != process)
        generation++;
    return generation;
}

struct family family_of(const struct process *process, const process_list *processes)
{
    struct family family = {0};
    if (!process)
        return family;
    struct table by_pid = TABLE_OF(const struct process *);
    FOR_EACH (other, processes)
        if (ran_together(process, other) && other->pid + 1)
            *(const struct process **)table_at(&by_pid, other->pid + 1) = other;
    for (const struct process *at = process; at && family.count < MOST_ANCESTORS; at = parent_in(&by_pid, at))
        family.line[family.count++] = at;

    size_t nearest = family.count;
    TABLE_FOR_EACH (const struct process *, other, &by_pid) {
        const struct process *at = *other;
        if (generation_of(&family, at) < family.count || !process_runs(at, process_program(process)))
            continue;
        for (size_t steps = 0; at && steps < MOST_ANCESTORS && generation_of(&family, at) == family.count; steps++)
            at = parent_in(&by_pid, at);
        size_t generation = generation_of(&family, at);
        nearest = generation && generation < nearest ? generation : nearest;
    }
    family.starter = nearest < family.count ? family.line[nearest] : NULL;
    table_free(&by_pid);
    return family;
}

bool command_matches(const struct process *process, const char *pattern)
{
    const char *program = process_program(process), *arguments = strchr(process->command, ' ');
    return fnmatch(pattern, intern_format("%s%s", program, arguments ? arguments : " "), FNM_EXTMATCH) == 0 ||
           (!arguments && fnmatch(pattern, program, FNM_EXTMATCH) == 0);
}

const char *command_problem(const struct entry_field *patterns)
{
    FOR_EACH (pattern, &patterns->texts)
        if (**pattern == '/' || starts_with(*pattern, "./"))
            return "write the program without its folder";
    return NULL;
}
