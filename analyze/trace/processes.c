#include "trace/processes.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"

#define MOST_TEXT_BYTES (128 * MIB)

enum { NOTABLE_COUNT = 4096, RECENT_COUNT = 1024, MAX_ALIVE = 1 << 17 };

struct process_table process_table_new(void)
{
    return (struct process_table){.by_image = TABLE_OF(struct process)};
}

struct process *process_table_find(const struct process_table *processes, uint64_t image)
{
    return image ? table_find(&processes->by_image, image) : NULL;
}

static size_t text_bytes_of(const struct process *process)
{
    return strlen(process->command) + strlen(process->folder) + strlen(process->typed);
}

/* Between fork and exec, a process has its parent's command. One that was found in the middle of an exec has none. */
static const char *typed_before_exec(const struct process *earlier)
{
    bool is_launched = (earlier->flags & PROCESS_COMMAND) && earlier->start_us == earlier->image_start_us;
    bool is_own = !(earlier->flags & PROCESS_FORKED) && (is_launched || (earlier->flags & PROCESS_TRACED));
    return *earlier->typed || !is_own || command_only_passes_on(earlier->command) ? earlier->typed : earlier->command;
}

static void forget(struct process_table *processes, struct process *process)
{
    processes->text_bytes -= text_bytes_of(process);
    processes->ended_count -= process->has_ended;
    free(process->command);
    free(process->folder);
    free(process->typed);
    table_remove(&processes->by_image, process);
}

bool process_table_start(struct process_table *processes, const struct process_record *record)
{
    if (!record->id || process_table_find(processes, record->id))
        return true;
    const struct process *parent = process_table_find(processes, record->parent);
    struct process process = {.parent_pid = parent ? parent->pid : 0, .start_us = record->time_us};
    process.settings = parent ? parent->settings : NULL;
    /* What an inner memtrace starts is its own to trace. A note says so too, unless the process is too brief. */
    process.is_traced_elsewhere = parent && !(record->flags & PROCESS_TRACED) &&
                                  (parent->is_traced_elsewhere || strcmp(process_program(parent), "memtrace") == 0);
    struct process *earlier = process_table_find(processes, record->replaces);
    process.typed = copy_text(earlier ? typed_before_exec(earlier) : "");
    process.role = record->flags & PROCESS_FORKED ? PROCESS_ROLE_NONE : role_of_command(record->command);
    if (earlier) {
        process.parent_pid = earlier->parent_pid;
        /* An untraced image is dated when it is found, which may be late. */
        process.start_us = min_u64(earlier->start_us, record->time_us);
        /* Between fork and exec, the pages are the parent's. */
        process.peak_bytes = earlier->flags & PROCESS_FORKED ? 0 : earlier->peak_bytes;
        process.rank_plus_one = earlier->rank_plus_one;
        process.settings = earlier->settings;
        forget(processes, earlier);
    }
    process.image = record->id;
    process.image_start_us = record->time_us;
    process.pid = record->pid;
    process.flags = record->flags;
    process.rank_plus_one = record->rank_plus_one ? record->rank_plus_one : process.rank_plus_one;
    process.command = copy_text(record->command);
    process.folder = copy_text(record->folder);
    processes->text_bytes += text_bytes_of(&process);
    *(struct process *)table_at(&processes->by_image, record->id) = process;
    return processes->by_image.count - processes->ended_count <= MAX_ALIVE && processes->text_bytes <= MOST_TEXT_BYTES;
}

void process_table_note_role(struct process_table *processes, uint64_t image, enum process_role role)
{
    struct process *process = process_table_find(processes, image);
    if (process && (!process->role || (process->role == PROCESS_ROLE_MULTIPROCESSING && role > process->role)))
        process->role = role;
}

struct ranking {
    uint64_t image, end_us, importance;
};

static int latest_first(const void *a, const void *b)
{
    return compare_u64(((const struct ranking *)b)->end_us, ((const struct ranking *)a)->end_us);
}

static int most_important_first(const void *a, const void *b)
{
    const struct ranking *first = a, *second = b;
    int order = compare_u64(second->importance, first->importance);
    return order ? order : compare_u64(first->image, second->image);
}

static uint64_t importance_of(const struct process *process)
{
    bool is_failed_command = (process->flags & PROCESS_COMMAND) && process_has_failed(process);
    uint64_t class = process->dying_at_kill                                                ? 3
                     : process->has_refusal || process->words.is_last || is_failed_command ? 2
                                                                                           : process->image <= 2;
    return class << 60 | min_u64(process->peak_bytes, UINT64_C(1) << 59);
}

/* The latest stay too, as a status or a kill may still name them. */
static void prune(struct process_table *processes)
{
    VECTOR(struct ranking) ended = {0};
    TABLE_FOR_EACH (struct process, process, &processes->by_image)
        if (process->has_ended)
            vector_push(&ended, (struct ranking){process->image, process->end_us, importance_of(process)});
    vector_sort(&ended, latest_first);
    for (size_t i = 0; i < ended.count && i < RECENT_COUNT; i++)
        ended.items[i].importance = UINT64_MAX;
    vector_sort(&ended, most_important_first);
    for (size_t i = RECENT_COUNT + NOTABLE_COUNT; i < ended.count; i++) {
        forget(processes, process_table_find(processes, ended.items[i].image));
        processes->omitted_count++;
    }
    vector_free(&ended);
}

void process_table_end(struct process_table *processes, const struct end_record *record)
{
    struct process *process = process_table_find(processes, record->process);
    if (!process || process->has_ended)
        return;
    process->peak_bytes = max_u64(process->peak_bytes, record->peak_rss_bytes);
    if (record->kind == END_EXEC)
        return;
    process->has_ended = true;
    process->end_us = process->has_status ? process->end_us : record->time_us;
    if (record->kind == END_EXITED && !process->has_status) {
        process->has_status = true;
        process->exit_code = record->exit_code;
    }
    if (++processes->ended_count >= UINT64_C(3) * NOTABLE_COUNT)
        prune(processes);
}

static int earliest_first(const void *a, const void *b)
{
    const struct process *first = a, *second = b;
    int order = compare_u64(first->start_us, second->start_us);
    return order ? order : compare_u64(first->image, second->image);
}

/* A new set of workers begins once the last one has ended, as in each epoch. */
static void number_workers(process_list *list)
{
    struct table latest = TABLE_OF(const struct process *);
    FOR_EACH (process, list) {
        if (process->role != PROCESS_ROLE_DATALOADER)
            continue;
        const struct process **sibling = table_at(&latest, process->parent_pid << 1 | 1);
        bool is_same_set = *sibling && !((*sibling)->has_ended && (*sibling)->end_us <= process->start_us);
        process->worker_number = is_same_set ? (*sibling)->worker_number + 1 : 0;
        *sibling = process;
    }
    table_free(&latest);
}

process_list process_table_finish(struct process_table *processes)
{
    process_list list = {0};
    TABLE_FOR_EACH (struct process, process, &processes->by_image) {
        process->has_ended |= process->has_status;
        process->role = !process->role && process->rank_plus_one ? PROCESS_ROLE_RANK : process->role;
        vector_push(&list, *process);
    }
    table_free(&processes->by_image);
    vector_sort(&list, earliest_first);
    number_workers(&list);
    return list;
}

struct process process_copy(const struct process *process)
{
    struct process copy = *process;
    copy.command = copy_text(process->command);
    copy.folder = copy_text(process->folder);
    copy.typed = copy_text(process->typed);
    return copy;
}

void process_list_free(process_list *list)
{
    FOR_EACH (process, list) {
        free(process->command);
        free(process->folder);
        free(process->typed);
    }
    vector_free(list);
}

bool process_is_of_job(const struct process *process)
{
    return !(process->flags & PROCESS_OUTSIDER);
}

bool process_was_signaled(const struct process *process)
{
    if (process->has_status)
        return process->signal != 0;
    return process->has_ended && (process->flags & PROCESS_TRACED) && !process->abandoned_reason;
}

bool process_has_failed(const struct process *process)
{
    return process_was_signaled(process) || process->exit_code;
}

const char *process_program(const struct process *process)
{
    bool is_quoted = process->command[0] == '\'';
    const char *start = process->command + is_quoted;
    return intern_text(base_name(intern_span(start, strcspn(start, is_quoted ? "'" : " "))));
}

const char *process_role_phrase(const struct process *process)
{
    if (process->role != PROCESS_ROLE_RANK && process->role != PROCESS_ROLE_DATALOADER)
        return role_name(process->role);
    return intern_format("%s %" PRIu64, role_name(process->role),
                         process->role == PROCESS_ROLE_RANK ? process->rank_plus_one - 1 : process->worker_number);
}

const char *process_typed_command(const struct process *process)
{
    return *process->typed && command_was_rewritten(process->typed, process->command) ? process->typed : NULL;
}

const char *process_end_phrase(const struct process *process)
{
    if (!process_was_signaled(process))
        return intern_format("with exit status %" PRIu64, process->exit_code);
    return process->has_status ? intern_format("by %s", signal_name(process->signal)) : "by a signal";
}

bool process_runs(const struct process *process, const char *program)
{
    return strcmp(process_program(process), program) == 0;
}

int process_compare_notability(const void *a, const void *b)
{
    const struct process *first = a, *second = b;
    int order = second->is_victim - first->is_victim;
    order = order ? order : compare_u64(second->peak_bytes, first->peak_bytes);
    return order ? order : compare_u64(first->pid, second->pid);
}

bool process_is_container_runtime(const struct process *process)
{
    static const char *const programs[] = {"apptainer", "singularity",    "starter",    "starter-suid",
                                           "appinit",   "sinit",          "squashfuse", "squashfuse_ll",
                                           "fuse2fs",   "fuse-overlayfs", "unsquashfs"};
    for (size_t i = 0; i < LENGTH_OF(programs); i++)
        if (process_runs(process, programs[i]))
            return true;
    return starts_with(process->command, "'Apptainer runtime parent") ||
           starts_with(process->command, "'Singularity runtime parent");
}
