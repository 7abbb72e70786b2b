#include "recorder/outside/line_catcher.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TICK_NS MILLISECOND_NS       /* a MiB takes a third of this to fill, so many such rises are caught */
#define NAP_NS (40 * MICROSECOND_NS) /* in which a process that shares the recorder's CPU takes a few faults */
#define LONGEST_READ_NS (5 * MILLISECOND_NS)
#define BURST_NS (20 * MILLISECOND_NS) /* of reading stacks without a pause */
#define STILL_US (60 * SECOND_US)      /* a process that has not grown for so long makes way for one that has */

enum { TIME_SHARE = 20 }; /* one part in this many, for following rises more closely than at each tick */

/* Its anonymous memory; 0 once it has gone. */
static uint64_t read_size(const struct followed_python *followed)
{
    char text[128], *at = text;
    read_descriptor(followed->size_fd, text, sizeof text);
    strtoull(at, &at, 10);
    uint64_t resident_pages = strtoull(at, &at, 10);
    return excess(resident_pages, strtoull(at, NULL, 10)) * (uint64_t)getpagesize();
}

static void let_go(struct followed_python *followed)
{
    if (followed->process) {
        close(followed->size_fd);
        close(followed->pagemap_fd);
    }
    vector_free(&followed->account.settled);
    *followed = (struct followed_python){0};
}

void line_catcher_follow(struct line_catcher *catcher, struct process *process)
{
    struct followed_python *place = catcher->followed;
    for (struct followed_python *other = place; other < catcher->followed + FOLLOWED_PYTHONS; other++) {
        if (other->process == process->id)
            return;
        place = other->rose_us < place->rose_us ? other : place;
    }
    uint64_t now_us = trace_now_us(catcher->looks->processes->trace);
    if (place->process && now_us < place->rose_us + STILL_US)
        return;
    let_go(place);
    *place = (struct followed_python){process->id, process->pid, open_process_file(process->pid, "statm", O_RDONLY),
                                      open_process_file(process->pid, "pagemap", O_RDONLY), .rose_us = now_us};
    place->bytes = read_size(place);
    TABLE_FOR_EACH (uint64_t, bytes, &process->grown_by_line) /* from when it was followed before */
        vector_push(&place->account.settled, (struct rise){.stack = (uint32_t)table_key(bytes), .bytes = *bytes});
    prctl(PR_SET_TIMERSLACK, NAP_NS / 4); /* by default, a nap would be twice as long */
}

static void nap(uint64_t duration_ns)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)duration_ns}, NULL);
}

static struct process *process_of(const struct line_catcher *catcher, struct followed_python *followed)
{
    struct process *process = followed->process ? process_find(catcher->looks->processes, followed->pid) : NULL;
    if (process && process->id == followed->process && looks_interpreter(catcher->looks, process))
        return process;
    let_go(followed);
    return NULL;
}

/* Returns whether it is rising still. */
static bool tick(struct line_catcher *catcher, struct followed_python *followed, const struct process *process)
{
    uint64_t bytes = read_size(followed), later_bytes = bytes;
    uint32_t stack = 0;
    if (bytes > followed->bytes) {
        uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        stack = executing_running_stack(&catcher->looks->executing, process, looks_interpreter(catcher->looks, process),
                                        followed->pagemap_fd, now_ns() + LONGEST_READ_NS);
        bytes = read_size(followed);
        nap(NAP_NS);
        later_bytes = read_size(followed);
        followed->rose_us = trace_now_us(catcher->looks->processes->trace);
        catcher->paid_ns = clamp_u64(catcher->paid_ns, now_ns(), now_ns() + BURST_NS * TIME_SHARE) +
                           (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * TIME_SHARE;
    }
    if (later_bytes) /* as it dies, its lines keep what they had */
        line_account_note(&followed->account, followed->bytes, later_bytes, later_bytes > bytes ? stack : 0);
    followed->bytes = later_bytes ? later_bytes : followed->bytes;
    return later_bytes > bytes;
}

bool line_catcher_run(struct line_catcher *catcher, uint64_t duration_us)
{
    struct process *processes[FOLLOWED_PYTHONS];
    bool follows_any = false;
    for (size_t i = 0; i < FOLLOWED_PYTHONS; i++)
        follows_any |= (processes[i] = process_of(catcher, &catcher->followed[i])) != NULL;
    bool is_rising = false;
    for (uint64_t end_ns = now_ns() + duration_us * MICROSECOND_NS; follows_any && now_ns() < end_ns;) {
        if (!is_rising || catcher->paid_ns > now_ns() + BURST_NS * TIME_SHARE)
            nap(TICK_NS);
        is_rising = false;
        for (size_t i = 0; i < FOLLOWED_PYTHONS; i++)
            is_rising |= processes[i] && tick(catcher, &catcher->followed[i], processes[i]);
    }
    for (size_t i = 0; i < FOLLOWED_PYTHONS; i++)
        if (processes[i])
            line_account_sum(&catcher->followed[i].account, &processes[i]->grown_by_line);
    return follows_any;
}
