/* Small files in /proc and /sys. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* For files whose size the kernel bounds, or whose start is enough. Reads from the start, and ends the text with a NUL.
 * Returns the length, or -1 with the buffer empty. */
ssize_t read_descriptor(int fd, char *buffer, size_t size);
ssize_t read_file_at(int folder, const char *path, char *buffer, size_t size);
ssize_t read_process_file(pid_t pid, const char *name, char *buffer, size_t size);
int open_process_file(pid_t pid, const char *name, int flags);

/* All of a file that can have any size: `status` lists every group of the user. The usual size takes no allocation. */
struct file_text {
    char *text; /* ends with a NUL, and is empty if the file could not be read */
    size_t length;
    char room[8 * KIB];
};

void file_text_read(struct file_text *file, int fd);
void file_text_read_process(struct file_text *file, pid_t pid, const char *name);
void file_text_free(struct file_text *file);

/* The text after `key` on the line that starts with that whole word; or NULL. */
const char *find_key(const char *text, const char *key);

/* The number there, or 0. */
uint64_t keyed_number(const char *text, const char *key);

/* Calls `visit` for each line, without its newline, and cut at 16 KiB. Returns false if the file could not be read. */
bool for_each_line(int fd, void (*visit)(char *line, void *context), void *context);

struct process_stat {
    char name[32];
    pid_t parent;
    uint64_t user_ticks;
    uint64_t faults, threads, address_bytes, resident_pages;
    char state; /* the letter that ps shows */
    bool is_zombie, is_exiting, is_killed, has_taken_fatal_signal;
    bool is_fork_without_exec;
};

/* The times in that file are in ticks. */
uint64_t ticks_to_us(uint64_t ticks);

bool read_process_stat(pid_t pid, struct process_stat *stat);

/* The same from the file, if it is kept open. */
bool read_stat_descriptor(int fd, struct process_stat *stat);

/* The same with the faults of that thread alone. */
bool read_thread_stat(pid_t pid, pid_t thread, struct process_stat *stat);

struct process_memory {
    uint64_t anonymous_bytes, shmem_bytes, page_table_bytes, address_bytes, data_bytes, peak_rss_bytes;
    uint64_t cpus;            /* that it may run on */
    bool may_have_huge_pages; /* explicit ones; before Linux 4.4, any process may */
};

/* False once the process has no address space. */
bool read_process_memory(pid_t pid, struct process_memory *memory);

/* The same from its file `status`, if that is kept open. */
bool read_status_descriptor(int fd, pid_t pid, struct process_memory *memory);

/* To files of any kind, with the children that it has waited for. 0 if the kernel does not count. */
uint64_t read_process_written_bytes(pid_t pid);

/* As the kernel counts them against vm.max_map_count. */
uint64_t count_process_mappings(pid_t pid);

/* A thread through which the process can be read after its first has exited; 0 if there is none. */
pid_t find_live_thread(pid_t pid);

/* A new string, quoted as for a shell. */
char *read_process_command(pid_t pid, const char *fallback);

/* A new string with its value as the program started; or NULL. */
char *read_process_variable(pid_t pid, const char *name);

/* Whether it catches the signal, or blocks it in order to wait for it. */
bool process_handles_signal(pid_t pid, int signal);

/* A line of /proc/meminfo, in bytes. */
uint64_t read_node_memory(const char *key);

/* Its line Shmem, at a tenth of the cost. */
uint64_t read_node_shared_memory(void);
