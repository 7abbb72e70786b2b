#include "recorder/writers/busy_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define LEAST_PROCESS_BYTES (8 * MIB) /* the commands of a shell script stay below this */
#define LEAST_TOUCHED_BYTES MIB       /* less is not worth reading a file for each thread */

enum { MOST_REMEMBERED_THREADS = 4096 }; /* in a job whose threads come and go, the table starts again */

struct counts {
    uint64_t faults, resident_pages;
    uint64_t search; /* the last one that saw it */
};

struct busy_threads busy_threads_new(void)
{
    return (struct busy_threads){.processes = TABLE_OF(struct counts), .threads = TABLE_OF(uint64_t)};
}

void busy_threads_free(struct busy_threads *busy)
{
    table_free(&busy->processes);
    table_free(&busy->threads);
    vector_free(&busy->found);
    *busy = busy_threads_new();
}

/* Leaves each thread's new faults in `pages`, and returns their sum. */
static uint64_t add_threads(struct busy_threads *busy, const struct process *process)
{
    int fd = open_process_file(process->pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return 0;
    }
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process_stat stat;
        if (thread <= 0 || !read_thread_stat(process->pid, thread, &stat))
            continue;
        uint64_t *before = table_at(&busy->threads, (uint64_t)thread), faults = distance(stat.faults, *before);
        *before = stat.faults;
        sum += faults;
        if (faults && !stat.is_exiting)
            vector_push(&busy->found, (struct busy_thread){process, thread, faults});
    }
    closedir(folder);
    return sum;
}

/* Huge pages show in the resident size, and copies after fork only in the faults. */
static void look_at_process(struct busy_threads *busy, const struct processes *processes, struct process *process)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    struct process_stat stat;
    if (!process_read_stat(processes, process, &stat) || stat.resident_pages * page_bytes < LEAST_PROCESS_BYTES)
        return;
    struct counts *before = table_at(&busy->processes, process->id);
    before->search = busy->searches;
    uint64_t pages = max_u64(excess(stat.resident_pages, before->resident_pages), excess(stat.faults, before->faults));
    if (pages * page_bytes < LEAST_TOUCHED_BYTES)
        return;
    *before = (struct counts){stat.faults, stat.resident_pages, busy->searches};
    if (stat.threads == 1) {
        vector_push(&busy->found, (struct busy_thread){process, process->pid, pages});
        return;
    }
    size_t first = busy->found.count;
    uint64_t faults = add_threads(busy, process);
    for (size_t i = first; i < busy->found.count; i++)
        busy->found.items[i].pages = scale(pages, busy->found.items[i].pages, faults);
}

static int busiest_first(const void *a, const void *b)
{
    return compare_u64(((const struct busy_thread *)b)->pages, ((const struct busy_thread *)a)->pages);
}

void busy_threads_find(struct busy_threads *busy, const struct processes *processes)
{
    busy->searches++;
    busy->found.count = 0;
    if (busy->threads.count > MOST_REMEMBERED_THREADS)
        table_clear(&busy->threads);
    PROCESS_FOR_EACH (process, processes)
        if ((process->reader.ring || (process->flags & PROCESS_WATCHED)) && !process->end.is_gone &&
            !process->end.has_exited)
            look_at_process(busy, processes, process);
    TABLE_FOR_EACH (struct counts, counts, &busy->processes)
        if (counts->search != busy->searches)
            table_remove(&busy->processes, counts);
    vector_sort(&busy->found, busiest_first);
}
