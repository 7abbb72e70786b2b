#include "recorder/context/outputs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/notice.h"
#include "recorder/context/last_words.h"
#include "recorder/linux/procfs.h"

#define TAIL_BYTES (64 * KIB) /* holds the longest stack traces, and Go's of some dozens of goroutines */

static const int descriptors[] = {STDERR_FILENO, STDOUT_FILENO};

/* The kernel's bounded lines come first in this file. */
static bool read_descriptor_info(pid_t pid, int fd, char *info, size_t size)
{
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    return read_process_file(pid, name, info, size) > 0 && find_key(info, "flags");
}

static struct output find_output(pid_t pid, int fd)
{
    char link[64], path[PATH_MAX] = "", info[256];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
    bool is_seen = readlink(link, path, sizeof path - 1) > 0;
    if (path[0] != '/' || (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/")))
        return (struct output){.is_seen = is_seen};
    if (!read_descriptor_info(pid, fd, info, sizeof info))
        return (struct output){0};
    uint64_t start = keyed_number(info, "pos");
    /* A descriptor that appends stands at 0 until its first write. */
    if (!start && (strtoul(find_key(info, "flags"), NULL, 8) & O_APPEND)) {
        struct stat file;
        if (stat(link, &file) != 0)
            return (struct output){0};
        start = (uint64_t)file.st_size;
    }
    return (struct output){true, copy_text(path), keyed_number(info, "ino"), start, start, start};
}

struct outputs outputs_find(pid_t pid)
{
    return (struct outputs){{find_output(pid, descriptors[0]), find_output(pid, descriptors[1])}};
}

static struct output copy_output(const struct output *output)
{
    struct output copy = *output;
    copy.path = output->path ? copy_text(output->path) : NULL;
    return copy;
}

struct outputs outputs_copy(const struct outputs *parent)
{
    return (struct outputs){{copy_output(&parent->streams[0]), copy_output(&parent->streams[1])}};
}

static bool is_same_file(const struct output *first, const struct output *second)
{
    return first->path && second->path && first->inode == second->inode && strcmp(first->path, second->path) == 0;
}

void outputs_continue(struct outputs *outputs, const struct outputs *earlier)
{
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++) {
        struct output *output = &outputs->streams[i];
        if (is_same_file(output, &earlier->streams[i]) || !output->is_seen) {
            free(output->path);
            *output = copy_output(&earlier->streams[i]);
        }
    }
}

void outputs_note_child(struct outputs *outputs, const struct outputs *child)
{
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++)
        if (is_same_file(&outputs->streams[i], &child->streams[i]))
            outputs->streams[i].recent_from = max_u64(outputs->streams[i].recent_from, child->streams[i].start);
}

void outputs_age(struct outputs *outputs, pid_t pid)
{
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++) {
        struct output *output = &outputs->streams[i];
        char info[256];
        if (!output->path || !read_descriptor_info(pid, descriptors[i], info, sizeof info) ||
            keyed_number(info, "ino") != output->inode)
            continue;
        output->recent_from = max_u64(output->recent_from, output->aged_to);
        output->aged_to = keyed_number(info, "pos");
    }
}

/* Without the table, that nothing matches would say nothing of the output. */
static bool have_phrases(struct phrases *phrases)
{
    if (!phrases->is_read) {
        char *prefix = installation_prefix(2);
        *phrases = phrases_read(prefix);
        free(prefix);
    }
    return phrases->rules.count;
}

/* Returns how many bytes the process has written, or -1. To open a named pipe would be noticed by its other end. */
static ssize_t search(const struct output *output, struct phrases *phrases, struct words_record *words)
{
    struct stat file;
    if (!output->path || stat(output->path, &file) != 0 || !S_ISREG(file.st_mode) ||
        (output->inode && output->inode != file.st_ino))
        return -1;
    uint64_t end = (uint64_t)file.st_size, from = max_u64(output->start, excess(end, TAIL_BYTES));
    if (from >= end)
        return 0;
    if (!have_phrases(phrases))
        return -1;
    int fd = open(output->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    char *tail = allocate_zeroed(end - from + 1, 1);
    ssize_t length = pread(fd, tail, end - from, (off_t)from);
    close(fd);
    if (length > 0)
        *words = last_words_find(phrases, tail, (size_t)length, excess(output->recent_from, from));
    free(tail);
    return length;
}

bool outputs_read_last_words(const struct outputs *outputs, struct phrases *phrases, struct words_record *words)
{
    *words = (struct words_record){0};
    ssize_t length = search(&outputs->streams[0], phrases, words);
    if (length <= 0) /* stdout may be data, so it counts only where stderr has nothing to say */
        search(&outputs->streams[1], phrases, words);
    return length >= 0 || words->phrase;
}

void outputs_free(struct outputs *outputs)
{
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++)
        free(outputs->streams[i].path);
    *outputs = (struct outputs){0};
}
