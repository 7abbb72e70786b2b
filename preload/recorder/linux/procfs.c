#include "recorder/linux/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/linux.h"
#include "memtrace/text.h"

ssize_t read_descriptor(int fd, char *buffer, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, buffer, size - 1, 0);
    buffer[length > 0 ? length : 0] = '\0';
    return length;
}

static ssize_t read_and_close(int fd, char *buffer, size_t size)
{
    ssize_t length = read_descriptor(fd, buffer, size);
    if (fd >= 0)
        close(fd);
    return length;
}

ssize_t read_file_at(int folder, const char *path, char *buffer, size_t size)
{
    return read_and_close(openat(folder, path, O_RDONLY | O_CLOEXEC), buffer, size);
}

int open_process_file(pid_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

ssize_t read_process_file(pid_t pid, const char *name, char *buffer, size_t size)
{
    return read_and_close(open_process_file(pid, name, O_RDONLY), buffer, size);
}

void file_text_read(struct file_text *file, int fd)
{
    file->text = file->room;
    size_t size = sizeof file->room;
    ssize_t length;
    while ((length = read_descriptor(fd, file->text, size)) == (ssize_t)size - 1) {
        file_text_free(file);
        size *= 2;
        file->text = allocate_zeroed(size, 1);
    }
    file->length = length > 0 ? (size_t)length : 0;
}

void file_text_read_process(struct file_text *file, pid_t pid, const char *name)
{
    int fd = open_process_file(pid, name, O_RDONLY);
    file_text_read(file, fd);
    if (fd >= 0)
        close(fd);
}

void file_text_free(struct file_text *file)
{
    if (file->text != file->room)
        free(file->text);
}

const char *find_key(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key))
        if ((at == text || at[-1] == '\n') && (at[length] == ' ' || at[length] == ':'))
            return at + length + 1;
    return NULL;
}

uint64_t keyed_number(const char *text, const char *key)
{
    const char *value = find_key(text, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

bool for_each_line(int fd, void (*visit)(char *line, void *context), void *context)
{
    char buffer[16384];
    size_t kept = 0;
    for (bool is_in_cut_line = false;;) {
        ssize_t length = fd < 0 ? -1 : read(fd, buffer + kept, sizeof buffer - 1 - kept);
        if (length <= 0) {
            buffer[kept] = '\0';
            if (kept && !is_in_cut_line)
                visit(buffer, context);
            return length == 0;
        }
        char *line = buffer, *end = buffer + kept + length, *newline;
        for (; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            if (!is_in_cut_line)
                visit(line, context);
            is_in_cut_line = false;
        }
        kept = (size_t)(end - line);
        if (kept == sizeof buffer - 1) {
            buffer[kept] = '\0';
            if (!is_in_cut_line)
                visit(buffer, context);
            is_in_cut_line = true;
            kept = 0;
        }
        memmove(buffer, line, kept);
    }
}

bool read_stat_descriptor(int fd, struct process_stat *stat)
{
    enum { PARENT = 4, FLAGS = 9, MINOR_FAULTS, MAJOR_FAULTS = 12, USER_TIME = 14 };
    enum { THREADS = 20, SIZE = 23, RESIDENT, PENDING = 31 };
    enum { FORK_WITHOUT_EXEC = 0x40, TOOK_FATAL_SIGNAL = 0x400 };
    char text[1024];
    read_descriptor(fd, text, sizeof text);
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *stat = (struct process_stat){.state = at[2], .is_zombie = at[2] == 'Z' || at[2] == 'X'};
    memcpy(stat->name, name + 1, min_u64((size_t)(at - name - 1), sizeof stat->name - 1));
    uint64_t fields[PENDING + 1] = {0};
    at += 3;
    for (size_t i = PARENT; i <= PENDING; i++)
        fields[i] = strtoull(at, &at, 10);
    stat->parent = (pid_t)fields[PARENT];
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->user_ticks = fields[USER_TIME];
    stat->threads = fields[THREADS];
    stat->address_bytes = fields[SIZE];
    stat->resident_pages = fields[RESIDENT];
    stat->is_exiting = fields[FLAGS] & LINUX_PF_EXITING;
    stat->is_killed = fields[PENDING] & (1U << (SIGKILL - 1));
    stat->has_taken_fatal_signal = fields[FLAGS] & TOOK_FATAL_SIGNAL;
    stat->is_fork_without_exec = fields[FLAGS] & FORK_WITHOUT_EXEC;
    return true;
}

uint64_t ticks_to_us(uint64_t ticks)
{
    return scale(ticks, SECOND_US, (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool read_stat(pid_t pid, const char *file, struct process_stat *stat)
{
    int fd = open_process_file(pid, file, O_RDONLY);
    bool is_read = read_stat_descriptor(fd, stat);
    if (fd >= 0)
        close(fd);
    return is_read;
}

bool read_process_stat(pid_t pid, struct process_stat *stat)
{
    return read_stat(pid, "stat", stat);
}

bool read_thread_stat(pid_t pid, pid_t thread, struct process_stat *stat)
{
    char file[32];
    snprintf(file, sizeof file, "task/%d/stat", thread);
    return read_stat(pid, file, stat);
}

static uint64_t count_mask_bits(const char *mask)
{
    uint64_t count = 0;
    for (; mask && *mask && *mask != '\n'; mask++)
        count += (uint64_t)__builtin_popcountl(strtoul((char[]){*mask, '\0'}, NULL, 16));
    return count;
}

/* Kernels before 4.5 do not split the resident size in /proc/PID/status. */
static uint64_t anonymous_from_statm(pid_t pid)
{
    char text[256], *at = text;
    read_process_file(pid, "statm", text, sizeof text);
    uint64_t pages[3];
    for (size_t i = 0; i < LENGTH_OF(pages); i++)
        pages[i] = strtoull(at, &at, 10);
    return excess(pages[1], pages[2]) * (uint64_t)getpagesize();
}

static struct process_memory parse_status(pid_t pid, const char *figures)
{
    return (struct process_memory){
        .anonymous_bytes =
            find_key(figures, "RssAnon") ? keyed_number(figures, "RssAnon") * KIB : anonymous_from_statm(pid),
        .shmem_bytes = keyed_number(figures, "RssShmem") * KIB,
        .page_table_bytes = keyed_number(figures, "VmPTE") * KIB,
        .address_bytes = keyed_number(figures, "VmSize") * KIB,
        .data_bytes = keyed_number(figures, "VmData") * KIB,
        .peak_rss_bytes = keyed_number(figures, "VmHWM") * KIB,
        .cpus = count_mask_bits(find_key(figures, "Cpus_allowed")),
        .may_have_huge_pages = keyed_number(figures, "HugetlbPages") || !find_key(figures, "HugetlbPages"),
    };
}

bool read_status_descriptor(int fd, pid_t pid, struct process_memory *memory)
{
    struct file_text status;
    file_text_read(&status, fd);
    const char *figures = strstr(status.text, "\nVmPeak");
    if (figures)
        *memory = parse_status(pid, figures);
    file_text_free(&status);
    return figures != NULL;
}

bool read_process_memory(pid_t pid, struct process_memory *memory)
{
    int fd = open_process_file(pid, "status", O_RDONLY);
    bool is_read = read_status_descriptor(fd, pid, memory);
    if (fd >= 0)
        close(fd);
    return is_read;
}

static void count_mapping(char *line, void *count)
{
    *(uint64_t *)count += !ends_with(line, "[vsyscall]");
}

uint64_t count_process_mappings(pid_t pid)
{
    uint64_t count = 0;
    int fd = open_process_file(pid, "maps", O_RDONLY);
    for_each_line(fd, count_mapping, &count);
    if (fd >= 0)
        close(fd);
    return count;
}

uint64_t read_process_written_bytes(pid_t pid)
{
    char text[512];
    read_process_file(pid, "io", text, sizeof text);
    return keyed_number(text, "wchar");
}

pid_t find_live_thread(pid_t pid)
{
    int fd = open_process_file(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    pid_t found = 0;
    for (struct dirent *entry; !found && folder && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process_stat stat;
        if (thread > 0 && read_process_stat(thread, &stat) && !stat.is_exiting && !stat.is_killed)
            found = thread;
    }
    if (folder)
        closedir(folder);
    return found;
}

char *read_process_command(pid_t pid, const char *fallback)
{
    char text[1024];
    ssize_t length = read_process_file(pid, "cmdline", text, sizeof text);
    while (length > 1 && !text[length - 1] && !text[length - 2]) /* a program that sets its title pads it */
        length--;
    return length > 0 ? quote_arguments(text, (size_t)length) : copy_text(fallback);
}

char *read_process_variable(pid_t pid, const char *name)
{
    struct file_text variables;
    file_text_read_process(&variables, pid, "environ");
    char *value = NULL;
    for (const char *at = variables.text; !value && at < variables.text + variables.length; at += strlen(at) + 1)
        value = starts_with(at, name) && at[strlen(name)] == '=' ? copy_text(at + strlen(name) + 1) : NULL;
    file_text_free(&variables);
    return value;
}

bool process_handles_signal(pid_t pid, int signal)
{
    struct file_text status;
    file_text_read_process(&status, pid, "status");
    const char *caught = find_key(status.text, "SigCgt"), *blocked = find_key(status.text, "SigBlk");
    uint64_t caught_mask = caught ? strtoull(caught, NULL, 16) : 0;
    uint64_t blocked_mask = blocked ? strtoull(blocked, NULL, 16) : 0;
    file_text_free(&status);
    bool blocks_all = blocked_mask >> (SIGWINCH - 1) & 1; /* for a moment, as a shell does while it starts a child */
    return (caught_mask | (blocks_all ? 0 : blocked_mask)) >> (signal - 1) & 1;
}

uint64_t read_node_memory(const char *key)
{
    struct file_text figures;
    int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
    file_text_read(&figures, fd);
    if (fd >= 0)
        close(fd);
    uint64_t bytes = keyed_number(figures.text, key) * KIB;
    file_text_free(&figures);
    return bytes;
}

uint64_t read_node_shared_memory(void)
{
    struct sysinfo node;
    return sysinfo(&node) == 0 ? (uint64_t)node.sharedram * node.mem_unit : 0;
}
