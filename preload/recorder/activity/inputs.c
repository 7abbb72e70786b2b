#include "recorder/activity/inputs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/activity/data_files.h"

#define LEAST_INPUT_BYTES MIB            /* compressed, this can still fill a small limit */
#define WORTH_A_SEARCH_BYTES (256 * KIB) /* a process that has read less has not got far in any file */

enum {
    MOST_FILES = 16,        /* at once; with more, no one file tells how far the job is */
    MOST_MAPPINGS = 2,      /* of one file: one by the library that parses it, and one for its arrays */
    MOST_FINISHED = 1024,   /* bounds the recorder's memory */
    SEARCHED_AT_ONCE = 128, /* descriptors, or mappings: about 0.3 ms */
    RECORDS_PER_FILE = 200, /* a smaller step changes no percentage */
};

struct input {
    char *path;
    int fd;                           /* the process's, while progress.is_open */
    uint64_t mappings[MOST_MAPPINGS]; /* their addresses, or 0 */
    bool is_new;                      /* opened since the last look */
    uint64_t written_bytes;
    struct progress progress;
};

void inputs_free(struct inputs *inputs)
{
    FOR_EACH (file, &inputs->files)
        free(file->path);
    vector_free(&inputs->files);
    vector_free(&inputs->finished);
}

static bool read_counts(const struct process *process, struct read_counts *counts)
{
    char text[256];
    if (read_process_file(process->pid, "io", text, sizeof text) <= 0)
        return false;
    *counts = (struct read_counts){keyed_number(text, "rchar"), keyed_number(text, "syscr")};
    return true;
}

static struct input *find_file(const struct inputs *inputs, const char *path)
{
    FOR_EACH (file, &inputs->files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

static struct input *add_file(struct inputs *inputs, const char *path, uint64_t size_bytes)
{
    uint64_t hash = hash_text(0, path);
    FOR_EACH (finished, &inputs->finished)
        if (*finished == hash)
            return NULL;
    if (size_bytes < LEAST_INPUT_BYTES || inputs->files.count >= MOST_FILES)
        return NULL;
    return vector_push(&inputs->files, (struct input){.path = copy_text(path), .progress.size_bytes = size_bytes});
}

static void consider_descriptor(struct inputs *inputs, pid_t pid, int fd)
{
    char path[PATH_MAX];
    uint64_t position;
    if (!descriptor_path(pid, fd, path) || !is_data_path(path))
        return;
    struct input *file = find_file(inputs, path);
    if ((file && file->progress.is_open) || !descriptor_reading_position(pid, fd, &position))
        return;
    if (file || (file = add_file(inputs, path, descriptor_file_size(pid, fd)))) {
        file->fd = fd;
        file->is_new = file->progress.is_open = true;
    }
}

static void search_descriptors(struct inputs *inputs, pid_t pid, uint64_t read_bytes)
{
    if (!inputs->next_descriptor) {
        if (read_bytes < inputs->round_bytes + WORTH_A_SEARCH_BYTES)
            return;
        inputs->previous_round_bytes = inputs->round_bytes;
        inputs->round_bytes = read_bytes;
    }
    int fd = open_process_file(pid, "fd", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return;
    /* readdir would have the kernel list a thousand at once. */
    struct dirent64
        entries[SEARCHED_AT_ONCE * (offsetof(struct dirent64, d_name) + sizeof "1024") / sizeof(struct dirent64)];
    long size =
        lseek(fd, inputs->next_descriptor, SEEK_SET) < 0 ? 0 : syscall(SYS_getdents64, fd, entries, sizeof entries);
    close(fd);
    for (long at = 0; at < size;) {
        const struct dirent64 *entry = (const void *)((const char *)entries + at);
        if (entry->d_name[0] != '.')
            consider_descriptor(inputs, pid, (int)strtol(entry->d_name, NULL, 10));
        inputs->next_descriptor = entry->d_off;
        at += entry->d_reclen;
    }
    if (size < (long)(sizeof entries - sizeof *entries))
        inputs->next_descriptor = 0;
}

/* Only a mapping of the whole file says how much is left. */
static void consider_mapping(struct inputs *inputs, pid_t pid, const struct range *range)
{
    char path[PATH_MAX];
    if (!mapping_read_only_path(pid, range->start, range->end, path) || !is_data_path(path))
        return;
    struct input *file = find_file(inputs, path);
    uint64_t size_bytes = file ? file->progress.size_bytes : process_file_size(pid, path);
    if (distance(size_bytes, range->end - range->start) >= (uint64_t)getpagesize() ||
        !(file || (file = add_file(inputs, path, size_bytes))))
        return;
    uint64_t *slot = NULL;
    for (size_t i = 0; i < MOST_MAPPINGS; i++)
        slot = file->mappings[i] == range->start || (!slot && !file->mappings[i]) ? &file->mappings[i] : slot;
    if (slot)
        *slot = range->start;
    else
        file->progress.is_given_up = true;
}

/* The hooks see what the program maps, and not what the dynamic linker does. */
static void search_mappings(struct inputs *inputs, const struct process *process)
{
    const struct range_map *map = &process->space.layers[LAYER_MAPPINGS];
    const struct range *range = range_map_next(map, inputs->next_address);
    for (size_t i = 0; range && i < SEARCHED_AT_ONCE; i++, range = range_map_next(map, range->end)) {
        if (!(range->flags & BLOCK_FILE) || range->end - range->start < LEAST_INPUT_BYTES ||
            range->block.origin != process->id || range->block.born_us <= inputs->mappings_since_us)
            continue;
        inputs->newest_mapping_us = max_u64(inputs->newest_mapping_us, range->block.born_us);
        consider_mapping(inputs, process->visible_thread, range);
    }
    inputs->next_address = range ? range->start : 0;
    if (!range) { /* one that came during the round may lie behind it, and is found in the next */
        inputs->mappings_since_us = inputs->round_mapping_us;
        inputs->round_mapping_us = inputs->newest_mapping_us;
    }
}

static void probe_mappings(struct input *file, const struct process *process)
{
    uint64_t resident = 0, size = file->progress.size_bytes;
    int fd = -1;
    file->progress.is_mapped = false;
    for (uint64_t *start = file->mappings; start < file->mappings + MOST_MAPPINGS; start++) {
        char path[PATH_MAX];
        if (!*start || !mapping_read_only_path(process->visible_thread, *start, *start + size, path) ||
            strcmp(path, file->path) != 0) {
            *start = 0;
            continue;
        }
        file->progress.is_mapped = true;
        if (file->progress.is_given_up || file->progress.touched_probes == UINT64_MAX)
            continue;
        fd = fd < 0 ? open_process_file(process->visible_thread, "pagemap", O_RDONLY) : fd;
        for (uint64_t probe = 0; probe < MAPPING_PROBES; probe++)
            resident |=
                (uint64_t)pagemap_is_resident(fd, *start + scale(size, 2 * probe + 1, UINT64_C(2) * MAPPING_PROBES))
                << probe;
    }
    if (fd >= 0) {
        progress_note_probes(&file->progress, resident);
        close(fd);
    }
}

/* A file that changes its size is being written, by whomever. */
static bool read_position(struct input *file, pid_t pid, uint64_t *position)
{
    char path[PATH_MAX];
    if (!descriptor_reading_position(pid, file->fd, position))
        return false;
    uint64_t size_bytes = *position == file->progress.position ? 0 : descriptor_file_size(pid, file->fd);
    if (!descriptor_path(pid, file->fd, path) || strcmp(path, file->path) != 0)
        return false;
    file->progress.is_given_up |= size_bytes && size_bytes != file->progress.size_bytes;
    return true;
}

/* A process loses its files and pages as it dies, which says nothing of how far it had come. */
static bool is_alive(const struct process *process)
{
    struct process_stat stat;
    return read_process_stat(process->visible_thread, &stat) && !stat.is_exiting && !stat.is_killed;
}

/* False if the process has gone. */
static bool measure(struct inputs *inputs, const struct process *process)
{
    uint64_t positions[MOST_FILES] = {0}, moved_bytes = 0;
    for (size_t i = 0; i < inputs->files.count; i++) {
        struct input *file = &inputs->files.items[i];
        file->progress.is_open = file->progress.is_open && read_position(file, process->visible_thread, &positions[i]);
        probe_mappings(file, process);
    }
    struct read_counts counts;
    if (!read_counts(process, &counts) || !is_alive(process))
        return false;
    size_t silent_files = 0;
    for (size_t i = 0; i < inputs->files.count; i++) {
        struct input *file = &inputs->files.items[i];
        uint64_t most_bytes = excess(counts.bytes, file->is_new ? inputs->previous_round_bytes : inputs->early_bytes);
        if (file->progress.is_open)
            moved_bytes += progress_note_position(&file->progress, positions[i], most_bytes);
        else if (!file->progress.is_mapped)
            progress_note_closed(&file->progress, most_bytes);
        silent_files += progress_is_silent(&file->progress);
    }
    struct read_counts interval = {excess(counts.bytes, inputs->counts.bytes),
                                   excess(counts.calls, inputs->counts.calls)};
    FOR_EACH (file, &inputs->files) {
        if (progress_is_silent(&file->progress))
            progress_note_reads(&file->progress, progress_unexplained_bytes(interval, moved_bytes), silent_files,
                                file->is_new);
        file->is_new = false;
    }
    inputs->counts = counts;
    return true;
}

static void write_changes(struct inputs *inputs, struct trace *trace, uint32_t process)
{
    size_t kept = 0;
    FOR_EACH (file, &inputs->files) {
        enum input_basis basis;
        uint64_t read_bytes = progress_read_bytes(&file->progress, &basis), size_bytes = file->progress.size_bytes;
        bool is_final = !read_bytes || read_bytes == size_bytes;
        if (distance(read_bytes, file->written_bytes) > (is_final ? 0 : size_bytes / RECORDS_PER_FILE)) {
            trace_write(
                trace, RECORD_INPUT,
                &(struct input_record){trace_now_us(trace), process, read_bytes, size_bytes, basis, file->path});
            file->written_bytes = read_bytes;
        }
        if (file->progress.is_open || file->progress.is_mapped) {
            inputs->files.items[kept++] = *file;
            continue;
        }
        if (read_bytes == size_bytes && inputs->finished.count < MOST_FINISHED)
            vector_push(&inputs->finished, hash_text(0, file->path));
        free(file->path);
    }
    inputs->files.count = kept;
}

void inputs_look(struct inputs *inputs, struct trace *trace, const struct process *process)
{
    struct read_counts counts;
    if (!read_counts(process, &counts))
        return;
    search_descriptors(inputs, process->visible_thread, counts.bytes);
    search_mappings(inputs, process);
    if (!inputs->files.count)
        inputs->counts = counts;
    else if (measure(inputs, process))
        write_changes(inputs, trace, process->id);
    inputs->early_bytes = counts.bytes;
}
