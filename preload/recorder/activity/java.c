#include "recorder/activity/java.h"

#include <fcntl.h>
#include <unistd.h>

#include "recorder/activity/java_counters.h"
#include "recorder/context/settings.h"

#define FOLDER "/hsperfdata_"
#define READING_GAP_US (10 * MILLISECOND_US) /* a reading takes a thousandth of this */

enum { PAUSES_PER_CYCLE = 2 }; /* of G1's concurrent marking */

struct machine {
    pid_t pid;
    int fd;
    uint64_t next_us, gap_us; /* of the readings. A JVM may have no such file, so it is sought ever more rarely */
    bool is_described;
    uint64_t collections, full_collections, cycles;
    uint64_t least_bytes; /* in this cycle; 0 once a collection has been missed */
};

static void take_mapping(char *line, void *context)
{
    struct machine *machine = context;
    const char *path = strchr(line, '/');
    if (machine->fd >= 0 || !path || !strstr(path, FOLDER))
        return;
    char *from_root = format_text("/proc/%d/root%s", machine->pid, path);
    machine->fd = open(from_root, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    free(from_root);
}

static void seek_file(struct machine *machine)
{
    int fd = open_process_file(machine->pid, "maps", O_RDONLY);
    for_each_line(fd, take_mapping, machine);
    close(fd);
    machine->gap_us = machine->fd < 0 ? 2 * machine->gap_us : READING_GAP_US;
}

/* What has survived a collection of the whole heap, if that is newly known; else 0. After a full collection it is what
 * is in use. Concurrent marking leaves the garbage to the next few collections, so there it is the least in a cycle. */
static uint64_t find_survivors(struct machine *machine, const struct java_counters *counters)
{
    const __typeof__(*counters->collectors) *young = &counters->collectors[JAVA_YOUNG],
                                            *full = &counters->collectors[JAVA_FULL];
    if (!counters->has_full_collector || young->entry_ticks > young->exit_ticks || full->entry_ticks > full->exit_ticks)
        return 0;
    uint64_t cycles = counters->collectors[JAVA_CONCURRENT].count / PAUSES_PER_CYCLE, kept_bytes = 0;
    machine->least_bytes =
        young->count > machine->collections + 1 ? 0 : min_u64(machine->least_bytes, counters->old_bytes);
    if (cycles != machine->cycles) {
        kept_bytes = cycles == machine->cycles + 1 ? machine->least_bytes : 0;
        machine->least_bytes = counters->old_bytes;
    }
    if (full->count != machine->full_collections && full->exit_ticks > young->entry_ticks)
        kept_bytes = counters->old_bytes;
    machine->cycles = cycles;
    machine->collections = young->count;
    machine->full_collections = full->count;
    return kept_bytes;
}

static void read_machine(struct java_watch *watch, struct machine *machine, struct process *process,
                         struct trace *trace)
{
    struct java_counters counters;
    ssize_t size = read_descriptor(machine->fd, watch->file, sizeof watch->file);
    if (size <= 0 || !java_counters_parse(watch->file, (size_t)size, &counters))
        return;
    struct heap_record heap = {.process = process->id, .kept_bytes = find_survivors(machine, &counters)};
    char *flags = machine->is_described ? NULL : copy_text(counters.arguments);
    if (flags) {
        settings_keep_memory_flags(flags);
        heap.most_bytes = counters.most_bytes;
        heap.flags = flags;
    }
    if (heap.kept_bytes || flags)
        runtime_write_heap(process->runtime, trace, heap);
    machine->is_described = true;
    free(flags);
}

static void forget_ended(struct java_watch *watch, const struct processes *processes)
{
    TABLE_FOR_EACH (struct machine, machine, &watch->machines) {
        const struct process *process = process_find(processes, machine->pid);
        if (process && process->id == table_key(machine))
            continue;
        if (machine->fd >= 0)
            close(machine->fd);
        table_remove(&watch->machines, machine);
    }
}

void java_watch_poll(struct java_watch *watch, struct processes *processes)
{
    watch->machines.value_size = sizeof(struct machine);
    forget_ended(watch, processes);
    uint64_t now_us = trace_now_us(processes->trace);
    PROCESS_FOR_EACH (process, processes) {
        if (!process->runtime || !process->runtime->is_java)
            continue;
        struct machine *machine = table_at(&watch->machines, process->id);
        if (!machine->pid)
            *machine = (struct machine){process->pid, .fd = -1, .gap_us = READING_GAP_US};
        if (now_us < machine->next_us)
            continue;
        if (machine->fd < 0)
            seek_file(machine);
        if (machine->fd >= 0)
            read_machine(watch, machine, process, processes->trace);
        machine->next_us = now_us + machine->gap_us;
    }
}
