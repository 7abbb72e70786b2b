#include "recorder/measure/untraced.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/ingest/lifecycle.h"
#include "recorder/linux/elf_file.h"

#define HELLO_PATIENCE_US (2 * SECOND_US) /* loading a large program from a busy file system takes time */

#define WORTH_ROLLUP_BYTES MIB /* smaps_rollup walks every page, which a smaller process does not repay */

enum {
    MAX_ANCESTORS = 32,         /* ends the walk if reused pids make a loop */
    NEWBORN_SLACK_PAGES = 1024, /* fork does not copy the entries of mapped files, so a child starts smaller */
    NEWBORN_SLACK_SHARE = 8,    /* and the parent may have changed by one part in this many since */
};

/* A process that is neither the job's nor an outsider of interest. */
struct bystander {
    uint64_t generation;
    bool is_memtrace;
};

struct untraced untraced_new(struct processes *processes)
{
    return (struct untraced){.processes = processes, .bystanders = TABLE_OF(struct bystander)};
}

void untraced_exempt(struct untraced *untraced, pid_t pid)
{
    *(struct bystander *)table_at(&untraced->bystanders, (uint64_t)pid) =
        (struct bystander){untraced->generation, true};
}

static bool descends_from_job(const struct untraced *untraced, pid_t parent)
{
    struct process_stat stat;
    for (unsigned steps = 0; steps < MAX_ANCESTORS && parent > 1; steps++, parent = stat.parent) {
        const struct process *known = process_find(untraced->processes, parent);
        if (known)
            return !(known->flags & PROCESS_OUTSIDER);
        if (table_find(&untraced->bystanders, (uint64_t)parent) || !read_process_stat(parent, &stat))
            break;
    }
    return false;
}

/* A child of vfork has its parent's memory, and a child of fork is about to say hello. */
static bool is_newborn(const struct untraced *untraced, const struct process_stat *stat)
{
    struct process_stat parent;
    const struct process *known = process_find(untraced->processes, stat->parent);
    return stat->is_fork_without_exec && known && (known->flags & PROCESS_TRACED) &&
           read_process_stat(stat->parent, &parent) &&
           distance(parent.resident_pages, stat->resident_pages) <=
               parent.resident_pages / NEWBORN_SLACK_SHARE + NEWBORN_SLACK_PAGES;
}

static void consider(pid_t pid, void *context)
{
    struct untraced *untraced = context;
    if (process_find(untraced->processes, pid))
        return;
    struct bystander *bystander = table_find(&untraced->bystanders, (uint64_t)pid);
    struct process_stat stat;
    if (!bystander) {
        if (!read_process_stat(pid, &stat) || stat.is_exiting || !stat.address_bytes || is_newborn(untraced, &stat))
            return;
        const struct bystander *parent = table_find(&untraced->bystanders, (uint64_t)stat.parent);
        bool is_memtrace = parent && parent->is_memtrace,
             is_job = !is_memtrace && descends_from_job(untraced, stat.parent);
        if (is_job || (untraced->wants_outsiders && !is_memtrace)) {
            process_add_untraced(untraced->processes, pid, is_job ? 0 : PROCESS_OUTSIDER, NULL);
            return;
        }
        bystander = table_at(&untraced->bystanders, (uint64_t)pid);
        bystander->is_memtrace = is_memtrace;
    }
    bystander->generation = untraced->generation;
    struct process_memory memory;
    if (bystander->is_memtrace && untraced->wants_outsiders && pid != getpid() && read_process_memory(pid, &memory))
        untraced->memtrace_bytes += memory.anonymous_bytes;
}

static void consider_all_processes(struct untraced *untraced)
{
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            consider(pid, untraced);
    }
    if (folder)
        closedir(folder);
}

static void forget_bystanders(struct untraced *untraced, bool all)
{
    struct table kept = TABLE_OF(struct bystander);
    TABLE_FOR_EACH (struct bystander, bystander, &untraced->bystanders)
        if (bystander->generation == untraced->generation && (!all || bystander->is_memtrace))
            *(struct bystander *)table_at(&kept, table_key(bystander)) = *bystander;
    table_free(&untraced->bystanders);
    untraced->bystanders = kept;
}

void untraced_discover(struct untraced *untraced, const struct cgroups *cgroups, bool with_outsiders)
{
    if (with_outsiders != untraced->wants_outsiders)
        forget_bystanders(untraced, true);
    untraced->wants_outsiders = with_outsiders;
    untraced->generation++;
    untraced->memtrace_bytes = 0;
    if (!cgroup_list_processes(cgroups, consider, untraced))
        consider_all_processes(untraced);
    forget_bystanders(untraced, false);
}

/* The kernel names a process anew at each exec. A program that only renames itself keeps its arguments. */
bool untraced_has_changed_program(struct process *process)
{
    uint64_t name_hash = hash_text(0, process->stat.name);
    if ((process->flags & PROCESS_TRACED) || name_hash == process->kernel_name_hash)
        return false;
    if (process->flags & PROCESS_OUTSIDER) /* it goes by that name, as a step's task goes by slurmstepd's at first */
        return *process->stat.name && name_hash != process->command_hash;
    process->kernel_name_hash = name_hash;
    char *command = read_process_command(process->pid, "");
    bool has_changed = *command && hash_text(0, command) != process->command_hash;
    free(command);
    return has_changed;
}

static bool may_share_pages(const struct processes *processes, const struct process *process)
{
    PROCESS_FOR_EACH (other, processes)
        if (other->stat.is_fork_without_exec && (other == process || other->stat.parent == process->pid))
            return process->memory.anonymous_bytes >= WORTH_ROLLUP_BYTES;
    return false;
}

bool untraced_measure(const struct processes *processes, struct process *process)
{
    if (!process_refresh_memory(process))
        return false;
    uint64_t anonymous_bytes = process->memory.anonymous_bytes;
    char rollup[2048] = "";
    if (may_share_pages(processes, process))
        read_process_file(process->visible_thread, "smaps_rollup", rollup, sizeof rollup);
    uint64_t bytes = find_key(rollup, "Pss_Anon") ? keyed_number(rollup, "Pss_Anon") * KIB : anonymous_bytes;
    table_clear(&process->measured.holdings);
    uint32_t site = site_for(processes->sites, ROLE_PROCESS, 0, process->name, NULL);
    ((struct holding *)table_at(&process->measured.holdings, holding_key(site, process->id)))->private_bytes = bytes;
    process->measured.shared_bytes = excess(anonymous_bytes, bytes);
    return true;
}

static void look_for_ring(char *line, void *found)
{
    *(bool *)found |= strstr(line, "/memfd:" RING_FILE_NAME) != NULL;
}

static bool has_other_recorder(const struct process *process)
{
    bool found = false;
    int fd = open_process_file(process->pid, "maps", O_RDONLY);
    for_each_line(fd, look_for_ring, &found);
    close(fd);
    return found;
}

void untraced_write_note(struct trace *trace, struct process *process)
{
    if (process->has_untraced_note || (process->flags & (PROCESS_TRACED | PROCESS_OUTSIDER | PROCESS_WATCHED)))
        return;
    const char *reason = elf_why_untraced(process->pid);
    bool has_ring = !reason && has_other_recorder(process);
    if (!reason && !has_ring && trace_now_us(trace) < process->started_us + HELLO_PATIENCE_US)
        return;
    process->has_untraced_note = true;
    if (has_ring)
        trace_note(trace, process->id, NOTE_TRACED_ELSEWHERE, 0, NULL);
    else
        trace_note(trace, process->id, NOTE_UNTRACED, 0, reason ? reason : UNTRACED_FOR_NO_SEEN_REASON);
}
