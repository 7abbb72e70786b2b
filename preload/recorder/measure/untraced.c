#include "recorder/measure/untraced.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/ingest/sites.h"
#include "recorder/linux/cgroup.h"
#include "recorder/linux/elf_file.h"
#include "recorder/output/trace.h"

#define HELLO_PATIENCE_US (2 * SECOND_US) /* loading a large program from a busy file system takes time */

enum { MAX_ANCESTORS = 32 };

/* A process that is neither the job's nor an outsider of interest. */
struct bystander {
    uint64_t generation;
    bool is_memtrace;
};

static struct table bystanders = {.value_size = sizeof(struct bystander)};
static uint64_t generation, memtrace_bytes;
static bool wants_outsiders;

void untraced_exempt(pid_t pid)
{
    *(struct bystander *)table_at(&bystanders, (uint64_t)pid) = (struct bystander){generation, true};
}

static bool descends_from_job(pid_t parent)
{
    struct process_stat stat;
    for (unsigned steps = 0; steps < MAX_ANCESTORS && parent > 1; steps++, parent = stat.parent) {
        const struct process *known = process_find(parent);
        if (known)
            return !(known->flags & PROCESS_OUTSIDER);
        if (table_find(&bystanders, (uint64_t)parent) || !read_process_stat(parent, &stat))
            break;
    }
    return false;
}

/* A child of vfork has its parent's memory, and a child of fork is about to say hello. */
static bool is_newborn(const struct process_stat *stat)
{
    struct process_stat parent;
    const struct process *known = process_find(stat->parent);
    return stat->is_fork_without_exec && known && (known->flags & PROCESS_TRACED) &&
           read_process_stat(stat->parent, &parent) &&
           distance(parent.resident_pages, stat->resident_pages) <= parent.resident_pages / 8 + 1024;
}

static void consider(pid_t pid)
{
    if (process_find(pid))
        return;
    struct bystander *bystander = table_find(&bystanders, (uint64_t)pid);
    struct process_stat stat;
    if (!bystander) {
        if (!read_process_stat(pid, &stat) || stat.is_exiting || !stat.address_bytes || is_newborn(&stat))
            return;
        const struct bystander *parent = table_find(&bystanders, (uint64_t)stat.parent);
        bool is_memtrace = parent && parent->is_memtrace, is_job = !is_memtrace && descends_from_job(stat.parent);
        if (is_job || (wants_outsiders && !is_memtrace)) {
            process_add_untraced(pid, is_job ? 0 : PROCESS_OUTSIDER, NULL);
            return;
        }
        bystander = table_at(&bystanders, (uint64_t)pid);
        bystander->is_memtrace = is_memtrace;
    }
    bystander->generation = generation;
    struct process_memory memory;
    if (bystander->is_memtrace && wants_outsiders && read_process_memory(pid, &memory))
        memtrace_bytes += memory.anonymous_bytes;
}

static void consider_all_processes(void)
{
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            consider(pid);
    }
    if (folder)
        closedir(folder);
}

static void forget_bystanders(bool all)
{
    struct table kept = TABLE_OF(struct bystander);
    TABLE_FOR_EACH (struct bystander, bystander, &bystanders)
        if (bystander->generation == generation && (!all || bystander->is_memtrace))
            *(struct bystander *)table_at(&kept, table_key(bystander)) = *bystander;
    table_free(&bystanders);
    bystanders = kept;
}

void untraced_discover(bool with_outsiders)
{
    if (with_outsiders != wants_outsiders)
        forget_bystanders(true);
    wants_outsiders = with_outsiders;
    generation++;
    memtrace_bytes = 0;
    if (!cgroup_list_processes(consider))
        consider_all_processes();
    forget_bystanders(false);
}

uint64_t untraced_memtrace_bytes(void)
{
    return memtrace_bytes;
}

static bool may_share_pages(const struct process *process)
{
    PROCESS_FOR_EACH (other)
        if (other->stat.is_fork_without_exec && (other == process || other->stat.parent == process->pid))
            return process->memory.anonymous_bytes >= MIB;
    return false;
}

bool untraced_measure(struct process *process)
{
    struct process_memory memory;
    if (!read_process_memory(process->visible_thread, &memory))
        return false;
    process_update_memory(process, &memory);
    char rollup[2048] = "";
    if (may_share_pages(process))
        read_process_file(process->visible_thread, "smaps_rollup", rollup, sizeof rollup);
    uint64_t bytes = find_key(rollup, "Pss_Anon") ? keyed_number(rollup, "Pss_Anon") * KIB : memory.anonymous_bytes;
    table_clear(&process->measured);
    uint32_t site = site_for(ROLE_PROCESS, 0, process->name, NULL);
    ((struct holding *)table_at(&process->measured, holding_key(site, process->id)))->private_bytes = bytes;
    process->shared_bytes = excess(memory.anonymous_bytes, bytes);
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

void untraced_write_note(struct process *process)
{
    if (process->has_untraced_note || (process->flags & (PROCESS_TRACED | PROCESS_OUTSIDER)))
        return;
    const char *reason = elf_why_untraced(process->pid);
    bool has_ring = !reason && has_other_recorder(process);
    if (!reason && !has_ring && trace_now_us() < process->started_us + HELLO_PATIENCE_US)
        return;
    process->has_untraced_note = true;
    if (has_ring)
        trace_note(process->id, NOTE_TRACED_ELSEWHERE, 0, NULL);
    else
        trace_note(process->id, NOTE_UNTRACED, 0, reason ? reason : "the library did not load into it");
}
