#include "recorder/activity/looks.h"

#include <unistd.h>

#include "recorder/activity/inputs.h"

#define LONGEST_LOOK_NS (10 * MILLISECOND_NS) /* readings wait meanwhile, and a job can fill 80 MB in this time */
#define LEAST_TURN_NS MILLISECOND_NS          /* so that an ancestor's first thread is read, however late it comes */
#define LEAST_GROWTH_BYTES (256 * KIB)        /* the least change that the recorder counts anywhere */

enum { MOST_ANCESTORS = 16 }; /* launchers, shells and pools; reused pids can form a circle */

struct watched {
    pid_t pid;
    uint64_t last_look;              /* its number */
    uint64_t resident_pages, faults; /* at that look */
    struct interpreter *interpreter;
    struct inputs inputs;
};

struct candidate {
    struct process *process;
    struct process_stat stat;
    uint64_t last_look;
    bool is_growing;
};

void looks_start(struct looks *looks, struct processes *processes)
{
    looks->processes = processes;
    looks->watched = TABLE_OF(struct watched);
    executing_start(&looks->executing, processes);
}

static void forget_ended(struct looks *looks)
{
    TABLE_FOR_EACH (struct watched, watched, &looks->watched) {
        const struct process *process = process_find(looks->processes, watched->pid);
        if (process && process->id == table_key(watched))
            continue;
        interpreter_free(watched->interpreter);
        inputs_free(&watched->inputs);
        table_remove(&looks->watched, watched);
    }
}

static struct watched *watch(struct looks *looks, const struct process *process)
{
    struct watched *watched = table_at(&looks->watched, process->id);
    watched->pid = process->pid;
    return watched;
}

void looks_add_python(struct looks *looks, pid_t pid, const struct python_offer *offer, int memory_fd)
{
    const struct process *process = process_find(looks->processes, pid);
    if (!process || !(process->reader.ring || (process->flags & PROCESS_WATCHED)))
        return;
    forget_ended(looks);
    struct watched *watched = watch(looks, process);
    interpreter_free(watched->interpreter);
    watched->interpreter = interpreter_new(offer, memory_fd);
}

struct interpreter *looks_interpreter(const struct looks *looks, const struct process *process)
{
    const struct watched *watched = table_find(&looks->watched, process->id);
    return watched ? watched->interpreter : NULL;
}

/* Copy-on-write takes faults and adds nothing to the resident size. A huge page does the opposite. */
static bool has_grown(const struct watched *watched, const struct process_stat *stat)
{
    uint64_t pages =
        max_u64(excess(stat->resident_pages, watched->resident_pages), excess(stat->faults, watched->faults));
    return pages * (uint64_t)getpagesize() >= LEAST_GROWTH_BYTES;
}

static int by_last_look(const void *first, const void *second)
{
    return compare_u64(((const struct candidate *)first)->last_look, ((const struct candidate *)second)->last_look);
}

static void look_at_threads_once(struct looks *looks, const struct process *process, uint64_t deadline_ns)
{
    struct watched *watched = watch(looks, process);
    if (watched->last_look != looks->count && watched->interpreter)
        executing_look(&looks->executing, process, watched->interpreter,
                       max_u64(deadline_ns, now_ns() + LEAST_TURN_NS));
    runtime_write_running(process->runtime, looks->processes->sites, process->id);
    watched->last_look = looks->count;
}

static void look_at(struct looks *looks, const struct candidate *candidate, uint64_t deadline_ns)
{
    struct watched *watched = watch(looks, candidate->process);
    watched->resident_pages = candidate->stat.resident_pages;
    watched->faults = candidate->stat.faults;
    look_at_threads_once(looks, candidate->process, deadline_ns);
    inputs_look(&watch(looks, candidate->process)->inputs, looks->processes->trace, candidate->process);
    const struct process *ancestor = process_find(looks->processes, candidate->stat.parent);
    for (size_t i = 0; ancestor && i < MOST_ANCESTORS; i++) {
        look_at_threads_once(looks, ancestor, deadline_ns);
        ancestor = process_find(looks->processes, ancestor->stat.parent);
    }
}

void looks_take(struct looks *looks, enum look_scope scope)
{
    forget_ended(looks);
    looks->count++;
    VECTOR(struct candidate) candidates = {0};
    bool is_any_growing = false;
    PROCESS_FOR_EACH (process, looks->processes) {
        struct candidate candidate = {.process = process};
        if (process->end.is_gone || process->end.has_exited || (process->flags & PROCESS_OUTSIDER) ||
            !process_read_stat(looks->processes, process, &candidate.stat))
            continue;
        const struct watched *watched = watch(looks, process);
        candidate.last_look = watched->last_look;
        candidate.is_growing = process->checkpoint.is_urgent || has_grown(watched, &candidate.stat);
        is_any_growing |= candidate.is_growing;
        process->stat.parent = candidate.stat.parent;
        vector_push(&candidates, candidate);
    }
    vector_sort(&candidates, by_last_look);
    uint64_t deadline_ns = now_ns() + LONGEST_LOOK_NS;
    FOR_EACH (candidate, &candidates) {
        /* Files in tmpfs and the kernel's memory grow in no process. */
        if ((candidate->is_growing || !is_any_growing || scope == LOOK_AT_ALL) && now_ns() < deadline_ns)
            look_at(looks, candidate, deadline_ns);
    }
    vector_free(&candidates);
}
